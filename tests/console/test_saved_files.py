"""A project gives the same model however its file was saved."""

import re

import numpy as np
import pytest

import nnconv
from tests.console.projects import data, layer, project_text
from tests.console.support import close, output
from tests.support import noise

X = noise(2, 2, 3)
LAYERS = [
    data("2,3", "入力"),
    layer("note", "Comment", Comment="表示用のコメントです。学習には影響しません"),
    layer("合計", "Sum", "入力", Axes=1, KeepDims=True),
    layer("y", "MulScalar", "合計", Value="Input[0]/4"),
]
TEXT = project_text(LAYERS)

VARIANTS = {
    "clean": TEXT.encode(),
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "cr": TEXT.replace("\n", "\r").encode(),
    "bom": TEXT.encode("utf-8-sig"),
    "utf-16": TEXT.encode("utf-16"),
    "cp932": TEXT.encode("cp932"),
    "no last newline": ("\n" + TEXT.rstrip()).encode(),
    "lower case": TEXT.lower().replace("mainruntime", "MainRuntime").replace("=main\n", "=Main\n").encode(),
    "upper-case keys": re.sub(r"(?m)^[^=\n]+", lambda key: key[0].upper(), TEXT).replace("True", "TRUE").encode(),
    "spaces": re.sub(r"(?m)^(.*)=(.*)$", r" \1 =\t\2 ", TEXT).replace(",", " , ").replace("\n[", "\n\n [ ").encode(),
    "comments": ("; A title\n" + TEXT.replace("]\n", "] ; a section\n# Type=ReLU\n; note\n")).encode(),
    "comments after values": re.sub(r"(?m)(=.*)$", r"\1  # checked", TEXT).encode(),
    "quoted values": re.sub(r"(?m)=(.*)$", r'="\1" ;', TEXT).encode(),
    "repeated sections": (TEXT + TEXT).encode(),
    "split section": (TEXT.replace("NumLink=2\n", "") + "[Main_Network_Global]\nNumLink=2\n").encode(),
    "one unnamed network": re.sub(r"\[Global\][^[]*", "", TEXT).replace("[Main_", "[").encode(),
    "old type key": TEXT.replace("\nType=", "\nName=").replace("NNabla", "DeLorean").encode(),
    "free text": (TEXT + "[Description]\nText=a\\nb\nand more\nText=again\n").encode(),
    "untouched settings": (TEXT + "NumEvaluations=undefined\nRepeatEvaluationType=\n").encode(),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_of_the_file(tmp_path, variant):
    (tmp_path / "私の project.sdcproj").write_bytes(VARIANTS[variant])
    close(output(nnconv.load(tmp_path / "私の project.sdcproj"), 入力=X), X.sum(2, keepdims=True) / 2)


def test_names_are_cleaned_and_made_distinct_as_in_the_console(load):
    chain = [layer("f c#1", "Affine", "x"), layer("fc_1", "Affine", "f c#1"), layer("fc_2", "Affine", "fc_1")]
    model = load([data(4), *chain, layer("y'!", "Tanh", "fc_2")])
    assert list(model.graph.outputs) == ["y'"]
    assert [name for name in model.parameters if name.endswith("W")] == [f"fc_{n}/affine/W" for n in (1, 3, 2)]
    assert np.isfinite(output(model, x=noise(2, 4))).all()


def test_a_misspelt_property_does_not_leave_the_default(tmp_path):
    (tmp_path / "net.sdcproj").write_text(project_text([data("1,4,4"), layer("y", "Convolution", "x", OutMap=2)]))
    with pytest.raises(nnconv.Error, match=r"unknown property 'OutMap' \(did you mean 'OutMaps'"):
        nnconv.load(tmp_path / "net.sdcproj")
