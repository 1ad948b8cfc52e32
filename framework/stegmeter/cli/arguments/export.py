"""The arguments of `embed` and `features`."""

from stegmeter.cli.arguments.common import Commands, add_images, add_plugin_choice, add_plugin_files, command
from stegmeter.cli.arguments.outputs import add_output
from stegmeter.files.paths import user_path


def add_to(commands: Commands) -> None:
    """Add the commands."""
    embed = command(commands, "embed", "embed:embed", "write stego files for a cover or a folder of them")
    add_plugin_files(embed)
    embed.add_argument(
        "-o", "--output", type=user_path, required=True, metavar="PATH", help="a folder or, for one cover, a file"
    )
    add_plugin_choice(embed, "embedder")
    embed.add_argument("--seed", type=int, default=0)
    embed.add_argument("--height", type=int, help="code a real random message, with this constraint height")
    embed.add_argument("--maps", action="store_true", help="also write each cover's change probabilities, as .npz")
    embed.add_argument(
        "--covers-output", type=user_path, metavar="DIR", help="also write the covers, through the same writer"
    )
    embed.add_argument("--overwrite", action="store_true", help="replace earlier outputs, though never an input")
    features = command(commands, "features", "features:features", "write the feature matrix of an image or a folder")
    add_plugin_files(features)
    add_output(features, "FILE", "a .npz or .mat file", required=True)
    add_plugin_choice(features, "detector")
    features.add_argument("--embedder", metavar="NAME", help="whose probabilities an aware detector gets")
    features.add_argument(
        "--embedder-set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="a parameter of that embedder",
    )
    for sub in embed, features:
        add_images(sub)
        sub.add_argument(
            "--payload",
            type=float,
            default=0.4,
            help="bits per non-zero AC coefficient, or per pixel (default: 0.4)",
        )
        sub.add_argument(
            "--quality", type=int, help="as covers.quality: compress lossless images at it, and select JPEGs by it"
        )
        sub.add_argument("--colour", action="store_true", help="use all three planes")
        sub.add_argument("--spread", choices=["joint", "equal", "luminance"], default="joint", help="over the planes")
        sub.add_argument("--payload-unit", choices=["bpnzac", "bpp", "bpc", "bits"], help="default: by the images")
