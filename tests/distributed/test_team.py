import os
import sys

import pytest

from nnconv.distributed.nccl import select_gpu
from nnconv.distributed.team import Team
from tests.commands.support import refusal
from tests.convnet.support import DIGITS


@pytest.mark.parametrize(("count", "wanted"), [(7, [[0, 1, 2], [3, 4], [5, 6]]), (1, [[0], [], []])])
def test_shares_cover_a_batch_in_order(count, wanted):
    teams = [type("Rank", (Team,), {"rank": rank, "size": 3})() for rank in range(3)]
    assert [list(range(count))[team.share(count)] for team in teams] == wanted


@pytest.mark.parametrize("variable", ["PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"])
def test_a_launcher_without_the_extra_is_an_error(tmp_path, monkeypatch, variable):
    monkeypatch.setenv(variable, "4")
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    monkeypatch.delitem(sys.modules, "nnconv.distributed.mpi", raising=False)
    told = refusal("train", DIGITS / "layers.cfg", "--data", DIGITS / "data", "--out", tmp_path / "run")
    assert "started 4 processes" in told and "[mpi] extra" in told
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(("visible", "wanted"), [(None, "2"), ("4,5,6,7", "6"), ("5", "5"), ("0,1", ""), ("", "")])
def test_a_rank_sees_only_the_gpu_of_its_place_on_the_machine(monkeypatch, visible, wanted):
    monkeypatch.setattr(os, "environ", {} if visible is None else {"CUDA_VISIBLE_DEVICES": visible})
    select_gpu(2)
    assert os.environ["CUDA_VISIBLE_DEVICES"] == wanted
