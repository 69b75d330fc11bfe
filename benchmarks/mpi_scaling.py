"""Times `nnconv train` on the 18pct net with 1 and with N ranks of one thread each, on this machine.

python benchmarks/mpi_scaling.py [--ranks N]

The global batch is 128 in both. The jobs take turns, and each counts with the rate of its fastest epoch.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import synthetic
from nets import convnet
from processes import NNCONV

import nnconv

ROUNDS, EPOCHS, SAMPLES = 2, 4, 16 * 128


def rate(ranks: int, command: list[str]) -> float:
    launch = ["mpiexec", "-n", str(ranks), *NNCONV]
    done = subprocess.run([*launch, *command, "--threads", "1"], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return max(float(figure.replace(",", "")) for figure in re.findall(r"([0-9,]+) samples/s", done.stderr))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--ranks", type=int, default=2)
    rates = {1: 0.0, parser.parse_args().ranks: 0.0}
    with tempfile.TemporaryDirectory() as scratch:
        source = convnet.cifar_18pct(Path(scratch, "net.cfg"))
        params, data = convnet.params_of(source), synthetic.write_batch_folder(Path(scratch, "data"), [SAMPLES])
        size = sum(
            x.nbytes for x in nnconv.load(source, params, input_shapes={"data": (3, 32, 32)}).parameters.values()
        )
        flags = ["--params", params, "--data", data, "--epochs", EPOCHS, "--lr", synthetic.RATE, "--device", "cpu"]
        for turn, ranks in enumerate([*rates] * ROUNDS):
            command = ["train", source, *flags, "--out", Path(scratch, f"run-{turn}")]
            rates[ranks] = max(rates[ranks], rate(ranks, list(map(str, command))))
    print(f"| Ranks of one thread ({size / 1e6:.2f} MB of gradients) | Samples/s | ms a step | Speed-up |")
    print("|---|---|---|---|")
    for ranks, samples in rates.items():
        print(f"| {ranks} | {samples:,.0f} | {128_000 / samples:.1f} | {samples / rates[1]:.2f}x |")


if __name__ == "__main__":
    main()
