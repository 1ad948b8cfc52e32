"""The arguments of `embed` and `features`."""

from stegmeter.cli.arguments.common import Commands, add_plugin_choice, add_plugin_files, command
from stegmeter.files.paths import user_path


def add_to(commands: Commands) -> None:
    """Add the commands."""
    embed = command(commands, "embed", "export:embed", "write stego files for a cover or a folder of them")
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
    features = command(commands, "features", "export:features", "write the feature matrix of an image or a folder")
    add_plugin_files(features)
    features.add_argument("-o", "--output", type=user_path, required=True, metavar="FILE", help="a .npz or .mat file")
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
        sub.add_argument("input", type=user_path, metavar="INPUT", help="an image, a folder or a zip archive")
        sub.add_argument(
            "--payload",
            type=float,
            default=0.4,
            help="bits per non-zero AC coefficient, or per pixel (default: 0.4)",
        )
        sub.add_argument(
            "--quality", type=int, help="at which a JPEG method gets lossless images compressed (default: 75)"
        )
        sub.add_argument("--recursive", action="store_true", help="also take the images in subfolders")
        sub.add_argument("--workers", type=int, help="default: every usable core")
