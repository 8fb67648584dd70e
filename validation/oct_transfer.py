"""Does a network that has seen only generated scans read real ones?

python validation/oct_transfer.py FOLDER    # class folders of real scans; needs PyTorch

The real scans are used once for each seed, after training, and choose nothing.
"""

import argparse
import sys

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from medtriage_env import make
from medtriage_env.core.errors import BadRequest
from medtriage_env.retina.findings import DIAGNOSES
from medtriage_env.retina.images import Pixels, from_data_url, shrink
from medtriage_env.retina.own_scans import load_scans

SIDE = 128
BATCH = 32
# Each is channels out, kernel size, stride, and whether pooling follows.
LAYERS = (
    (16, 5, 2, False),
    (32, 3, 2, False),
    (32, 3, 1, True),
    (64, 3, 1, True),
    (112, 3, 1, False),
)


def network() -> nn.Module:
    layers: list[nn.Module] = []
    inputs = 1
    for outputs, size, stride, pooled in LAYERS:
        layers += [nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)]
        layers += [nn.BatchNorm2d(outputs), nn.ReLU(inplace=True), *[nn.MaxPool2d(2)] * pooled]
        inputs = outputs
    head = [
        nn.AdaptiveMaxPool2d(1),
        nn.Flatten(),
        nn.Dropout(0.2),
        nn.Linear(inputs, len(DIAGNOSES)),
    ]
    return nn.Sequential(*layers, *head).to(memory_format=torch.channels_last)


def tensors(examples: list[tuple[Pixels, str]]) -> tuple[Tensor, Tensor]:
    scans = torch.from_numpy(np.stack([pixels for pixels, _ in examples]))[:, None] / 255
    return scans, torch.tensor([DIAGNOSES.index(label) for _, label in examples])


def generated(seeds: range) -> tuple[Tensor, Tensor]:
    """Scans exactly as an agent buys them."""
    env, examples = make("oct-easy"), []
    for seed in seeds:
        env.reset(seed=seed)
        image = env.step({"tool_name": "request_oct_scan"}).image
        examples.append(
            (shrink(from_data_url(image), SIDE), env.answer()["parameters"]["diagnosis"])
        )
    return tensors(examples)


def vary(scans: Tensor) -> Tensor:
    """Mirror, shift and brighten a batch."""
    mirror, down, across = (int(torch.randint(limit, ())) for limit in (2, 17, 8))
    scans = (scans.flip(3) if mirror else scans).roll(down - 8, 2)
    scans = functional.pad(scans, (4, 4, 0, 0), mode="reflect")[..., across : across + SIDE]
    scans = scans * (0.8 + 0.45 * torch.rand(len(scans), 1, 1, 1))
    return scans.contiguous(memory_format=torch.channels_last)


def train(scans: Tensor, labels: Tensor, epochs: int) -> nn.Module:
    model = network()
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    steps = epochs * -(-len(scans) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, steps)
    for _ in range(epochs):
        for batch in torch.randperm(len(scans)).split(BATCH):
            scores = model(vary(scans[batch]))
            optimizer.zero_grad()
            functional.cross_entropy(scores, labels[batch], label_smoothing=0.1).backward()
            optimizer.step()
            schedule.step()
    return model.eval()


def main() -> None:
    parser = argparse.ArgumentParser(description="Train on generated scans, and test on real ones.")
    parser.add_argument("scans", help="real scans, in any layout that `--scans` takes")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--generated", type=int, default=3000, help="scans to train on")
    parser.add_argument("--epochs", type=int, default=12)
    arguments = parser.parse_args()
    try:
        own, skipped = load_scans(arguments.scans)
    except BadRequest as error:
        sys.exit(str(error))
    for line in skipped:
        print(f"Skipped {line}", file=sys.stderr)
    real, truth = tensors([(shrink(s.pixels(), SIDE), s.diagnosis) for s in own if s.diagnosis])
    size = sum(weights.numel() for weights in network().parameters())
    print(f"{size:,} parameters, {arguments.generated:,} generated scans, {len(real):,} real ones")

    accuracies = []
    for seed in range(arguments.seeds):
        torch.manual_seed(seed)
        seeds = range(seed * arguments.generated, (seed + 1) * arguments.generated)
        model = train(*generated(seeds), arguments.epochs)
        with torch.no_grad():
            right = torch.cat([model(batch).argmax(1) for batch in real.split(BATCH)]) == truth
        accuracies.append(right.float().mean().item())
        recalls = ", ".join(
            f"{DIAGNOSES[label]} {right[truth == label].float().mean():.1%}"
            for label in truth.unique()
        )
        print(f"seed {seed}: {accuracies[-1]:.1%} ({recalls})", flush=True)
    print(f"mean accuracy on real scans: {np.mean(accuracies):.1%}")


if __name__ == "__main__":
    main()
