from pathlib import Path

import click

from ggmm_stream.config import Config

PARTS = ("background", "adapted", "paper", "second-opinion")


@click.command("train-background")
@click.argument("corpus", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--output", required=True, type=click.Path(file_okay=False, path_type=Path), help="The model's folder.")
@click.option("--only", multiple=True, type=click.Choice(PARTS), help="Build just this part; may be repeated.")
@click.option("--components", default=256, show_default=True, type=click.IntRange(8, 1024), help="In the mixture.")
@click.option("--seed", default=0, show_default=True, type=click.IntRange(0))
@click.pass_obj
def train_background(
    config: Config, corpus: Path, output: Path, only: tuple[str, ...], components: int, seed: int
) -> None:
    """Build and calibrate a background model.

    CORPUS holds speakers/<name>/<recordings> and noise/<recordings>. The second opinion is calibrated too if
    embedding_model is configured. To use the result, set the configuration key `model` to its folder.
    """
    if "second-opinion" in only and not config.embedding_model:
        raise click.UsageError("second-opinion needs embedding_model in the configuration")
    from ggmm_stream.training.pipeline import Recipe, train

    wanted = only or (PARTS if config.embedding_model else PARTS[:-1])
    train(corpus, Recipe(output, seed, components, config.embedding_model), [part for part in PARTS if part in wanted])
