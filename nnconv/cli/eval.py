import json
import math
from typing import Any

import click

from nnconv.cli.data_options import COUNT, batch_option, no_mean_option, range_option, threads_option
from nnconv.cli.options import PATH, device_option, json_option, source_options
from nnconv.cli.output import echo
from nnconv.cli.table import format_facts, format_table

_CLASSES_SHOWN = 30


@click.command("eval")
@click.argument("model", type=PATH)
@click.option("--data", type=PATH, help="The dataset; of one with splits, the test split.  [default: the model's own]")
@range_option("--test-range", "--range", "batches", help="The batches of a cuda-convnet data folder.")
@click.option("--top", type=COUNT, default=5, metavar="K", help="The k of the top-k error.  [default: 5]")
@click.option("--multiview", is_flag=True, help="Average over cuda-convnet's crops and mirror images.")
@click.option("--confusion", type=PATH, help="Write the confusion matrix to this CSV file.")
@json_option
@batch_option
@no_mean_option
@device_option
@threads_option
@source_options
def eval_command(model: str, as_json: bool, **options: Any) -> None:
    """Test MODEL, a source file or an ONNX file: loss, top-1 and top-k error, and the confusion matrix."""
    from nnconv.training.scoring.evaluation import evaluate

    if figures := evaluate(model, **options):
        loss = figures["loss"] if math.isfinite(figures["loss"]) else None  # JSON has no NaN
        echo(json.dumps({**figures, "loss": loss}) if as_json else _describe(figures))


def _describe(figures: dict[str, Any]) -> str:
    views = f", {figures['views']} views of each" if figures["views"] > 1 else ""
    facts = {"data": figures["data"], "samples": f"{figures['samples']:,}{views}", "loss": f"{figures['loss']:.6g}"}
    facts |= {name: f"{value:.6g}" for name, value in figures.get("monitor", {}).items()}
    table = ""
    if labels := figures.get("labels"):
        facts["top-1 error"] = f"{figures['error']:.2%}"
        if figures["k"] < len(labels):
            facts[f"top-{figures['k']} error"] = f"{figures['top_k_error']:.2%}"
        table = "\n\nThe confusion matrix is too wide to print; see --confusion."
        if len(labels) <= _CLASSES_SHOWN:
            rows = [[label, *row] for label, row in zip(labels, figures["confusion"], strict=True)]
            table = "\n\n" + format_table(["true \\ predicted", *labels], rows)
    return format_facts(facts) + table
