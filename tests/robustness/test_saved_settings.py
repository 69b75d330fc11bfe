"""Parameter files and the training set-up of an .nntxt give the same model and plan however they were saved."""

import re

import pytest

import nnconv
from nnconv.exporters.onnx import export
from tests.commands.models import linear_network
from tests.convnet.support import DIGITS
from tests.support import put

ANY_TEXT = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "big-endian utf-16": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "cp932": lambda text: f"# 学習率の表\n{text}".encode("cp932"),
    "spaces": lambda text: text.replace("\n", " \n\n\t"),
    "wide spaces": lambda text: text.replace("\n", "\u3000\n"),
    "twice": lambda text: f"{text}\n{text}",
    "joined on Windows": lambda text: f"\ufeff{text}\n\ufeff{text}\x1a",
    "comments": lambda text: text.replace("\n", " # checked\n"),
}
PARAMS = ANY_TEXT | {
    "upper-case keys": lambda text: re.sub(r"(?m)^\w+=", lambda key: key[0].upper(), text),
    "padded names": lambda text: re.sub(r"\[(\w+)\]", r"[ \1 ]", text).replace("=", " = "),
}
NNTXT = ANY_TEXT | {
    "capitalised booleans": lambda text: text.replace("true", "True"),
    "upper case": lambda text: re.sub(r'"[^"]*"|(\w+)', lambda word: word[1].upper() if word[1] else word[0], text),
    "repeated block": lambda text: text + "training_config { max_epoch: 3 }",
}


def meaning(model):
    (optimizer,) = model.plan.optimizers
    return export(model).serialize(), optimizer.learning, model.plan.datasets, model.plan.epochs


@pytest.mark.parametrize("variant", PARAMS)
def test_a_parameter_file(tmp_path, variant):
    saved = put(tmp_path / "私の settings" / "params.cfg", PARAMS[variant]((DIGITS / "params.cfg").read_text()))
    assert meaning(nnconv.load(DIGITS / "layers.cfg", saved)) == meaning(nnconv.load(DIGITS / "layers.cfg"))


@pytest.mark.parametrize("variant", NNTXT)
def test_a_description(tmp_path, variant):
    clean = linear_network(tmp_path)
    saved = put(tmp_path / "私の models" / clean.name, NNTXT[variant](clean.read_text()))
    assert meaning(nnconv.load(saved)) == meaning(nnconv.load(clean))


@pytest.mark.parametrize(
    ("addition", "message"),
    [
        ('network { name: "Main" batch_size: 3 }', "a second, different network named 'Main'"),
        ('executor { name: "Executor" }', "a second, different executor named 'Executor'"),
        ("".join(f'parameter {{ variable_name: "p" data: {n} }}' for n in "12"), "two different parameters named 'p'"),
        (r'dataset { name: "More" uri: "C:\Users\a.csv" }', "a backslash in a string must be doubled"),
    ],
)
def test_an_ambiguous_description(tmp_path, addition, message):
    clean = linear_network(tmp_path)
    with pytest.raises(nnconv.Error, match=message):
        nnconv.load(put(clean, clean.read_text() + addition))


def test_an_upper_case_extension_is_no_part_of_the_name(tmp_path):
    assert (
        nnconv.load(put(tmp_path / "NET.CFG", (DIGITS / "layers.cfg").read_text()), DIGITS / "params.cfg").name == "NET"
    )


@pytest.mark.parametrize(
    ("written", "meant"),
    [(r"C:\data\8\777.csv",) * 2, (r"C:\データ\x2e\\n\101\7", "C:\\データ.\\nA\a"), (r"C:\\data\\ソ", r"C:\data\ソ")],
)
def test_a_backslash_that_escapes_nothing_stands_for_itself(tmp_path, recwarn, written, meant):
    clean = linear_network(tmp_path)
    plan = nnconv.load(put(clean, clean.read_text() + f'dataset {{ name: "More" uri: "{written}" }}')).plan
    assert plan.datasets[-1].uri == meant and not recwarn
