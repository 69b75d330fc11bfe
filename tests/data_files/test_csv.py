import wave

import numpy as np
import pytest

import nnconv
from nnconv import limits
from nnconv.data.console_csv import open_csv
from nnconv.data.csv_text import format_rows
from nnconv.data.feed import Feed
from nnconv.data.slots import Slot
from nnconv.ir import Preprocessing
from tests.data_files.datasets import write_image

CLEAN = "x__0:長さ,x__1:はば,y:ラベル\n1.5,-2,0\n0.25,3e2,1\n"
SLOTS = [Slot("x", (2,)), Slot("y", (1,))]


def read(folder, content, slots=SLOTS):
    (folder / "data.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    dataset = open_csv(folder / "data.csv")
    return Feed(dataset, slots).read(np.arange(dataset.size))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp932"),
        CLEAN.replace(",", ";"),
        CLEAN.replace("1.5,-2", "\uff11\uff0e\uff15,\u22122"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Measurements\nExported, 2024\n\n" + CLEAN,
        "Measurements,,\n,,\n" + CLEAN + ",,\n\n",
        CLEAN.replace("\n", ",,\n"),
        "# a comment, with a comma\n" + CLEAN + "# the end\n",
        CLEAN.replace("0\n0", f"0\n{CLEAN.splitlines()[0]}\n0"),
        '"X__0","X__1","Y"\n"1.5","-2","0"\n"0.25","300","1"\n',
        "#id,x__7,y,x__3,note\n#1,1.5,0,-2,fine\n#2,0.25,1,300,\n",
        ",x__0,x__1,y\n0,1.5,-2,0\n1,0.25,300,1\n",
    ],
)
def test_a_table_reads_the_same_however_it_is_saved(tmp_path, content):
    np.testing.assert_equal(read(tmp_path, content), {"x": [[1.5, -2], [0.25, 300]], "y": [[0], [1]]})


def test_a_vector_is_filled_in_column_order_with_a_note(tmp_path, caplog):
    np.testing.assert_equal(read(tmp_path, "x__1,x__0,y\n5,6,0\n")["x"], [[5, 6]])
    assert "x is filled in column order" in caplog.text


def test_a_table_above_the_text_limit_is_read_in_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "TEXT_BYTES", 20)
    np.testing.assert_equal(read(tmp_path, CLEAN)["x"], [[1.5, -2], [0.25, 300]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no samples"),
        ("x__0,x__1,y\n", "holds no samples"),
        ("1,2,0\n3,4,1\n", "has no header"),
        ("x__0,x__1,y\n1,2,0\n1,2,0\n\n1,2,0,7\n", "line 5: 4 cells, but the header has 3"),
        ("x__0,x__1,y\n1,2,0\n1,,0\n1,two,0\n", "(?s)line 3: 'x__1' is empty.*line 4: 'x__1' holds 'two'"),
        ("x__0,x__1,y\n1,2,0\nnan,2,0\n", "line 3: 'x__0' holds 'nan'"),
        ("x__0,x__1,y\n1,2,0\n1e99,2,0\n", "line 3: 'x__0' holds '1e99'"),
        ("x,x,y\n1,2,0\n", "two columns are named 'x'"),
        ("x__0;x__1;y\n1,234;2;0\n", "'1,234' on line 2 may mark decimals or thousands"),
        ("x__0;x__1;y\n1,5;2;0\n1.234;2;0\n", "both '1.234' on line 3 and '1,5' on line 2"),
        ("x__0,y\n1,0\n", r"line 2: 'x' has the shape \(1\), but the model's 'x' takes \(2\)"),
        ("a,b,y\n1,2,0\n", "has no 'x'.*it has a, b, y"),
    ],
)
def test_a_bad_table_is_refused_with_its_line(tmp_path, content, message):
    with pytest.raises(nnconv.DataError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize(
    "cell",
    ["my pics/猫.png", "./my pics/猫.png", r".\my pics\猫.png", r"MY PICS\猫.PNG", r"D:\old\data\my pics\猫.png"],
)
def test_image_cells_are_found_and_normalised(tmp_path, cell):
    write_image(tmp_path / "my pics" / "猫.png", np.full((1, 2, 2), 51, np.uint8))
    slot = Slot("x", (1, 2, 2), steps=Preprocessing(normalize=True))
    np.testing.assert_equal(read(tmp_path, f"x:image,y\n{cell},0\n", [slot])["x"], np.full((1, 1, 2, 2), 0.2, "f4"))


def test_matrices_arrays_and_sounds_are_not_normalised(tmp_path):
    values = np.array([[1, -2], [300, 4], [5, 6]], np.int16)
    np.savetxt(tmp_path / "m.csv", values, delimiter=",")
    np.save(tmp_path / "a.npy", values)
    with wave.open(str(tmp_path / "s.wav"), "wb") as sound:
        sound.setparams((2, 2, 8000, 3, "NONE", ""))
        sound.writeframes(values.tobytes())
    slots = [Slot(name, (1, 3, 2), steps=Preprocessing(normalize=True)) for name in "mas"]
    got = read(tmp_path, "m,a,s\nm.csv,a.npy,s.wav\n", slots)
    np.testing.assert_equal(got, dict.fromkeys("mas", values[None, None]))


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("gone.png", "there is no file 'gone.png'"),
        ("broken.png", "it is not an image"),
        ("large.png", "the image is 3x3, but the model takes 2x2"),
    ],
)
def test_a_bad_cell_is_named_with_its_line(tmp_path, second, message):
    write_image(tmp_path / "good.png", np.zeros((1, 2, 2), np.uint8))
    write_image(tmp_path / "large.png", np.zeros((1, 3, 3), np.uint8))
    (tmp_path / "broken.png").write_text("not a picture")
    with pytest.raises(nnconv.DataError, match=rf"data.csv, line 3 \({second}\): {message}"):
        read(tmp_path, f"x\ngood.png\n{second}\n", [Slot("x", (1, 2, 2))])


def test_written_text_cannot_become_a_formula():
    assert format_rows([["=1+1", "@x", "-cmd", "-1.5e-3", "y'", "a,b"]]) == b"'=1+1,'@x,'-cmd,-1.5e-3,y',\"a,b\"\r\n"
