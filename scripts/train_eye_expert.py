"""Train the eye clinic's expert on generated scans, and write its weights into the package.

python scripts/train_eye_expert.py    # needs PyTorch; about 15 minutes on one core
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from medtriage_env.agents import eye_network
from medtriage_env.agents.eye_network import CELLS, COARSE, FINE, OUTWARD, PLACES, SIDE
from medtriage_env.core.dice import Dice
from medtriage_env.retina.anatomy import draw_eye
from medtriage_env.retina.findings import DIAGNOSES, Biomarker
from medtriage_env.retina.images import shrink
from medtriage_env.retina.render import render

BATCH = 32


def block(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def blocks(inputs: int, layers: tuple[tuple[int, int, int], ...]) -> nn.Sequential:
    widths = [inputs, *(layer[0] for layer in layers)]
    return nn.Sequential(*(block(widths[i], *layer) for i, layer in enumerate(layers)))


class Network(nn.Module):
    """The trainable twin of `eye_network.read_scan`."""

    def __init__(self) -> None:
        super().__init__()
        fine, coarse = FINE[-1][0], COARSE[-1][0]
        self.fine, self.coarse = blocks(1, FINE), blocks(fine, COARSE)
        self.findings = nn.Conv2d(coarse, len(DIAGNOSES) + len(Biomarker), 1)
        self.guide = nn.Conv2d(coarse, fine, 1)
        self.outline = block(fine, 32)
        self.sides = nn.Conv2d(32, 8, 1)

    def forward(self, scans: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Scores of the findings; then each cell's vote and estimate for each side of the box."""
        fine = self.fine(scans)
        coarse = self.coarse(fine)
        scores = self.findings(functional.adaptive_max_pool2d(coarse, 1)).flatten(1)
        guided = fine + functional.interpolate(self.guide(coarse), scale_factor=2)
        cells = self.sides(self.outline(guided)).flatten(2)
        votes = (cells[:, :4] + torch.from_numpy(OUTWARD)).softmax(2)
        return scores, votes, torch.from_numpy(PLACES) + cells[:, 4:] / CELLS


def generate(count: int) -> tuple[Tensor, ...]:
    """Scans, diagnoses, biomarkers, and boxes as fractions of the scan."""
    rows = []
    for index in range(count):
        label = index % len(DIAGNOSES)
        eye = draw_eye(Dice(f"eye expert/{index}"), DIAGNOSES[label])
        markers = np.float32([marker in eye.biomarkers for marker in Biomarker])
        box = np.float32(np.divide(eye.box or (0, 0, 0, 0), eye.size * 2))
        rows.append((shrink(render(eye), SIDE)[None], label, markers, box))
    return tuple(torch.from_numpy(np.stack(column)) for column in zip(*rows, strict=True))


def vary(scans: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
    """Mirror, stretch and relight a batch, as another scanner or a cropped export would."""
    count = len(scans)
    zoom = 1 + (torch.rand(count, 2) - 0.3) * torch.tensor([0.3, 0.6])
    zoom[:, 0] *= torch.randint(2, (count,)) * 2 - 1
    corners = boxes.view(count, 2, 2) * 2 - 1
    # The view moves toward the lesion as it zooms in, so that the lesion stays in the frame.
    shift = corners.mean(1) * (1 - 1 / zoom.abs()) + (torch.rand(count, 2) - 0.5) * 0.08
    view = torch.cat([torch.diag_embed(1 / zoom), shift[..., None]], 2)
    grid = functional.affine_grid(view, list(scans.shape), align_corners=False)
    scans = functional.grid_sample(scans / 255, grid, padding_mode="border", align_corners=False)
    corners = ((corners - shift[:, None]) * zoom[:, None]).sort(1).values.clamp(-1, 1)
    gain, black = torch.rand(2, count, 1, 1, 1)
    scans = (scans * (0.8 + 0.6 * gain) + 0.12 * (black - 0.5)).clamp(0, 1)
    return scans.contiguous(memory_format=torch.channels_last), (corners.flatten(1) + 1) / 2


def box_loss(votes: Tensor, estimates: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
    """The loss, and the mean IoU."""
    guess = (votes * estimates).sum(2)
    spans = torch.minimum(guess[:, 2:], boxes[:, 2:]) - torch.maximum(guess[:, :2], boxes[:, :2])
    shared = spans.clamp(min=0).prod(1)
    areas = sum((box[:, 2:] - box[:, :2]).clamp(min=0).prod(1) for box in (guess, boxes))
    iou = (shared / (areas - shared + 1e-6)).mean()
    stray = (votes * (estimates - boxes[..., None]).abs()).sum(2).mean()
    return 10 * stray + 1 - iou, iou


def train(data: tuple[Tensor, ...], epochs: int) -> Network:
    scans, labels, markers, boxes = data
    network = Network().to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    steps = epochs * (len(scans) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, steps, pct_start=0.15)
    for epoch in range(epochs):
        progress = []
        for batch in torch.randperm(len(scans)).view(-1, BATCH):
            inputs, targets = vary(scans[batch], boxes[batch])
            scores, votes, estimates = network(inputs)
            named, seen = scores[:, : len(DIAGNOSES)], scores[:, len(DIAGNOSES) :]
            ill = labels[batch] != DIAGNOSES.index("NORMAL")
            loss, iou = box_loss(votes[ill], estimates[ill], targets[ill])
            loss = loss + functional.cross_entropy(named, labels[batch], label_smoothing=0.05)
            loss = loss + 4 * functional.binary_cross_entropy_with_logits(seen, markers[batch])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            progress.append([(named.argmax(1) == labels[batch]).float().mean().item(), iou.item()])
        accuracy, overlap = np.mean(progress, axis=0)
        print(f"epoch {epoch + 1}: accuracy {accuracy:.3f}, IoU {overlap:.3f}", flush=True)
    return network.eval()


def export(network: Network, path: Path) -> None:
    """Fold each batch norm into its convolution, and store half-precision arrays."""
    arrays = {}
    for name, module in network.named_modules():
        if isinstance(module, nn.Sequential) and isinstance(module[0], nn.Conv2d):
            module = nn.utils.fuse_conv_bn_eval(module[0], module[1])
        if isinstance(module, nn.Conv2d) and module.bias is not None:
            arrays[f"{name}.kernel"] = module.weight.detach().permute(2, 3, 1, 0).half().numpy()
            arrays[f"{name}.bias"] = module.bias.detach().half().numpy()
    np.savez_compressed(path, **arrays)


def main() -> None:
    parser = argparse.ArgumentParser(description="Train the eye clinic's expert.")
    parser.add_argument("--batches", type=int, default=500, help=f"of {BATCH} scans, to generate")
    parser.add_argument("--epochs", type=int, default=8)
    packaged = Path(eye_network.__file__).with_name(eye_network.WEIGHTS)
    parser.add_argument("--out", type=Path, default=packaged)
    arguments = parser.parse_args()
    torch.manual_seed(0)
    export(train(generate(arguments.batches * BATCH), arguments.epochs), arguments.out)


if __name__ == "__main__":
    main()
