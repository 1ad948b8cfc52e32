"""The arguments of `run`, `train`, `detect` and `cache`."""

from stegmeter.cli.arguments.common import Commands, add_images, add_plugin_files, add_workspace, command
from stegmeter.files.paths import user_path


def add_to(commands: Commands) -> None:
    """Add the commands."""
    # `run --help` is Hydra's, which lists the plugins.
    sub = commands.add_parser(
        "run", help="measure detection error, for one cell or a sweep", add_help=False, allow_abbrev=False
    )
    sub.set_defaults(handler="run:run")
    add_plugin_files(sub)

    sub = command(commands, "train", "train:train", "train a detector, measure its error and save it")
    sub.usage = "stegmeter train [-p FILE] [KEY=VALUE ...] -o MODEL [--overwrite]"
    sub.epilog = "The keys are those of `stegmeter run`."
    add_plugin_files(sub)
    sub.add_argument("-o", "--output", type=user_path, required=True, metavar="MODEL", help="a new folder")
    sub.add_argument("--overwrite", action="store_true", help="replace the model that is there")

    sub = command(commands, "detect", "detect:detect", "say which images hide something")
    add_plugin_files(sub)
    sub.add_argument("model", metavar="MODEL", help="a folder made by `train`, or an attack such as spa")
    add_images(sub)
    sub.add_argument("--format", choices=["table", "csv", "json"], default="table")
    sub.add_argument(
        "--false-alarms", type=float, metavar="RATE", help="the share of covers to call stego (default: 0.05)"
    )
    sub.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a parameter of the attack")
    sub.add_argument("--device", default="auto", help="for a network: auto, cpu or a PyTorch device")

    sub = command(commands, "cache", "cache:cache", "show or clear the cache; results stay")
    add_workspace(sub)
    sub.add_argument("action", nargs="?", choices=["show", "clear"], default="show")
    sub.add_argument("--models", action="store_true", help="also clear networks' weights and checkpoints")
