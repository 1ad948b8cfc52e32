"""The arguments of `hide` and `reveal`."""

from stegmeter.cli.arguments.common import Commands, add_plugin_choice, add_plugin_files, command
from stegmeter.cli.arguments.outputs import add_output
from stegmeter.files.paths import user_path


def add_to(commands: Commands) -> None:
    """Add the commands."""
    hide = command(commands, "hide", "messages:hide", "hide a message in an image")
    add_plugin_files(hide)
    hide.add_argument("cover", type=user_path, metavar="COVER")
    hide.add_argument("message", type=user_path, metavar="MESSAGE_FILE")
    add_output(hide, "STEGO", "the file to write, or - for standard output")
    hide.add_argument(
        "--height",
        type=int,
        choices=range(7, 13),
        default=10,
        help="a trellis code's constraint height (default: 10)",
    )
    hide.add_argument(
        "--quality", type=int, help="compress a lossless cover into a new JPEG, as side-informed embedders need"
    )
    reveal = command(commands, "reveal", "messages:reveal", "read a hidden message")
    add_plugin_files(reveal)
    reveal.add_argument("stego", type=user_path, metavar="STEGO")
    add_output(reveal, "MESSAGE_FILE", "the file to write, or - for standard output")
    for sub in hide, reveal:
        add_plugin_choice(sub, "embedder")
        sub.add_argument(
            "--key-file",
            type=user_path,
            required=True,
            metavar="FILE",
            help="holds a password, or any secret bytes",
        )
