from importlib.util import find_spec
from pathlib import Path

import click

from ggmm_stream.config import Config
from ggmm_stream.errors import GgmmError

PARTS = ("background", "network", "adapted", "paper", "second-opinion")
USUAL_EXAMPLES = 1_200_000


@click.command("train-background")
@click.argument("corpus", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--output", required=True, type=click.Path(file_okay=False, path_type=Path), help="The model's folder.")
@click.option("--only", multiple=True, type=click.Choice(PARTS), help="Build just this part; may be repeated.")
@click.option("--components", default=256, show_default=True, type=click.IntRange(8, 1024), help="In the mixture.")
@click.option(
    "--teacher",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Train the network too, to imitate this one. It takes hours, and resumes if stopped.",
)
@click.option(
    "--examples", default=USUAL_EXAMPLES, show_default=True, type=click.IntRange(1), help="To train the network on."
)
@click.option("--refine", is_flag=True, help="Train on from the shipped network, not from a random start.")
@click.option("--seed", default=0, show_default=True, type=click.IntRange(0))
@click.pass_obj
def train_background(
    config: Config,
    corpus: Path,
    output: Path,
    only: tuple[str, ...],
    components: int,
    teacher: Path | None,
    examples: int,
    refine: bool,
    seed: int,
) -> None:
    """Build and calibrate a model.

    CORPUS holds speakers/<name>/<recordings> and noise/<recordings>. The second opinion is calibrated too if
    embedding_model is configured. To use the result, set the configuration key `model` to its folder.
    """
    if "second-opinion" in only and not config.embedding_model:
        raise click.UsageError("second-opinion needs embedding_model in the configuration")
    if ("network" in only or refine) and not teacher:
        raise click.UsageError("training the network needs --teacher")
    if teacher and not find_spec("torch"):
        raise GgmmError('--teacher needs the train extra; in a clone, run: pip install ".[train]"')
    from ggmm_stream.training.pipeline import Recipe, train

    possible = {"network": teacher, "second-opinion": config.embedding_model}
    parts = [part for part in PARTS if (part in only if only else possible.get(part, True))]
    train(corpus, Recipe(output, seed, components, config.embedding_model, teacher, examples, refine), parts)
