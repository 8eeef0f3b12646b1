"""`ringnavd deck`."""

import math
import sys
import time
from pathlib import Path

import click

from ringnavd.errors import InputError
from ringnavd.heading.estimate import Estimate
from ringnavd.telemetry.wording import doubt_text

ANY_PATH = click.Path(path_type=Path, readable=False)


@click.group("deck")
def command() -> None:
    """Run the estimator on a Crazyflie's AI-deck. `ringnavd run --source deck` gives it the dashboard."""


@command.command()
@click.option("--camera", type=ANY_PATH, metavar="YAML", help="This deck's lens, calibrated at 324x244.")
@click.option(
    "--rows",
    type=click.Choice(["top", "middle"]),
    help="Which 244 of the sensor's 324 rows the calibration's pictures had, and so the deck flies with. "
    "Bitcraze's stock streamer sends the top. Unless given, the lens's principal point decides.",
)
@click.option("--uncalibrated", is_flag=True, help="Guess the lens, for a first try. Such a deck never forwards.")
@click.option(
    "--mount",
    type=float,
    nargs=3,
    default=(0, 0, 0),
    metavar="ROLL PITCH YAW",
    help="How the camera is turned on the vehicle, in degrees.",
)
@click.option("--weights", type=ANY_PATH, metavar="NPZ", help="From `train --variant gap8`, in place of the shipped.")
@click.option("--out", type=ANY_PATH, default="deck-build", show_default=True, metavar="DIR", help="Where it goes.")
@click.option("--sources-only", is_flag=True, help="Generate the sources, and leave the compiling to you.")
def build(
    camera: Path | None,
    rows: str | None,
    uncalibrated: bool,
    mount: tuple[float, float, float],
    weights: Path | None,
    out: Path,
    sources_only: bool,
) -> None:
    """Generate the firmware's sources for one deck's lens, and build its image in Bitcraze's Docker image."""
    from ringnavd.deck.build import compile_image, generate, rows_seen
    from ringnavd.heading.lens.camera import Camera

    if uncalibrated == (camera is not None):
        raise InputError(
            "give either --camera with this deck's calibration, or --uncalibrated. AI-deck lenses are far off centre, "
            "so a guess can be wrong by tens of degrees: docs/ai-deck.md shows how to calibrate"
        )
    if not all(map(math.isfinite, mount)):
        raise InputError("the mount must be a roll, a pitch and a yaw in degrees")
    lens = Camera.from_yaml(camera) if camera else None
    rows = rows_seen(lens, rows) if lens else "middle"  # where a guessed lens is nearest to centred
    build_hash = generate(out, lens, rows, mount, weights)
    click.echo(f"Generated build {build_hash} in {out / 'src'}, for the sensor's {rows} rows.", err=True)
    if not sources_only:
        image = compile_image(out, build_hash)
        click.echo(f"Built. Next: ringnavd deck flash radio://0/80/2M/E7E7E7E7E7 --image {image}", err=True)
        click.echo(image)


@command.command()
@click.argument("uri")
@click.option("--image", type=ANY_PATH, metavar="IMG", help="Unless given, the only one in deck-build.")
@click.option(
    "--patience",
    type=click.IntRange(1, 3600),
    default=20,
    show_default=True,
    metavar="SECONDS",
    help="How long a write may stand still, and how long the deck may take to announce itself.",
)
def flash(uri: str, image: Path | None, patience: int) -> None:
    """Write the firmware to the AI-deck of the Crazyflie at URI, and check that it runs."""
    from tqdm import tqdm

    from ringnavd.daemon.deck_loop import FAULTS, described
    from ringnavd.deck import flash as flashing
    from ringnavd.deck.image import read_image

    checked = read_image(image or _only_image(Path("deck-build")))
    click.echo(f"Flashing build {checked.build}, {len(checked.content):,} bytes. Keep the Crazyflie on.", err=True)
    with tqdm(total=100, bar_format="{l_bar}{bar}|", disable=None, leave=False) as bar:
        said = set()

        def show(stage: str, percent: int) -> None:
            bar.n = percent
            bar.set_description(stage)
            if bar.disable and (stage, percent // 10) not in said:
                said.add((stage, percent // 10))
                click.echo(f"{stage} {percent} %" if stage == flashing.WRITING else stage, err=True)

        about = flashing.flash(uri, checked, patience, show)
    if about.fault:
        raise InputError(f"build {about.build} is on the deck, but {FAULTS.get(about.fault, about.fault)}")
    click.echo(f"Flashed. The deck runs {described(about)}.")


def _only_image(folder: Path) -> Path:
    """Each holds one deck's lens, so we never guess among several."""
    images = sorted(folder.glob("ringnavd-*.img"))
    if len(images) != 1:
        found = ", ".join(image.name for image in images) or "none, so run `ringnavd deck build` first"
        raise InputError(f"give the image with --image: {folder} holds {found}")
    return images[0]


@command.command()
@click.argument("uri")
@click.option("--csv", "as_csv", is_flag=True, help="Print every field, as `replay` does.")
@click.option("--count", type=click.IntRange(min=1), metavar="N", help="Stop after this many headings.")
@click.option(
    "--patience",
    type=click.IntRange(1, 86400),
    default=15,
    show_default=True,
    metavar="SECONDS",
    help="Give up after this long with no heading.",
)
def read(uri: str, as_csv: bool, count: int | None, patience: int) -> None:
    """Print the headings of the AI-deck on the Crazyflie at URI, until Ctrl-C. It sends the Crazyflie no yaw."""
    from ringnavd.daemon.deck_loop import DeckLoop
    from ringnavd.deck.flash import require_deck
    from ringnavd.heading import estimate_table
    from ringnavd.links.crazyflie.connection import open_crazyflie

    loop, seq, line = DeckLoop(), 0, estimate_table.csv_line if as_csv else _in_words
    loop.feed.on_event.add(lambda event: click.echo(event.message, err=True))
    try:
        with open_crazyflie(uri, before_open=loop.listen) as cf:
            require_deck(cf)
            sys.stdout.write(estimate_table.HEADER if as_csv else "")
            heard_s = time.monotonic()
            with loop:
                while loop.receiver.counts.headings < (count or math.inf):
                    loop.step()
                    if (reading := loop.feed.newest) and reading.seq > seq and not reading.problem:
                        seq, heard_s = reading.seq, time.monotonic()
                        click.echo(line(reading.estimate), nl=False)
                    if time.monotonic() - heard_s > patience:
                        raise InputError(f"no heading for {patience} s: {loop.problem()}")
    except KeyboardInterrupt:
        pass


def _in_words(estimate: Estimate) -> str:
    angles = f"heading {estimate.heading_deg:5.1f}°  yaw {estimate.yaw_deg:7.1f}° {doubt_text(estimate.sigma_deg)}"
    return f"{estimate.t:9.3f} s  {angles}  {estimate.state}\n"
