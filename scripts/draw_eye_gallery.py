"""Draw the picture on the eye clinic's page: the first scan of each class, with its true box.

python scripts/draw_eye_gallery.py
"""

from itertools import count
from pathlib import Path

from PIL import Image, ImageDraw

from medtriage_env import make
from medtriage_env.retina.findings import DIAGNOSES
from medtriage_env.retina.images import from_data_url

OUT = Path(__file__).parents[1] / "docs" / "images" / "eye-clinic.jpg"
WIDTH, HEIGHT, GAP = 512, 496, 6


def first_scan(diagnosis: str) -> Image.Image:
    env = make("oct-easy")
    for seed in count():
        env.reset(seed=seed)
        answer = env.answer()["parameters"]
        if answer["diagnosis"] == diagnosis:
            break
    scan = Image.fromarray(from_data_url(env.step({"tool_name": "request_oct_scan"}).image))
    scan = scan.convert("RGB")
    (x1, y1), (x2, y2) = answer["heatmap_coordinates"]
    if x2 > x1:
        ImageDraw.Draw(scan).rectangle((x1, y1, x2, y2), outline="gold", width=2)
    scan = scan.resize((WIDTH, HEIGHT))
    pen = ImageDraw.Draw(scan)
    pen.rectangle((0, HEIGHT - 34, WIDTH, HEIGHT), fill="black")
    pen.text((10, HEIGHT - 28), f"{diagnosis}, seed {seed}", fill="gold", font_size=20)
    return scan


if __name__ == "__main__":
    gallery = Image.new("RGB", (2 * WIDTH + GAP, 2 * HEIGHT + GAP), "grey")
    for index, diagnosis in enumerate(DIAGNOSES):
        gallery.paste(
            first_scan(diagnosis), (index % 2 * (WIDTH + GAP), index // 2 * (HEIGHT + GAP))
        )
    OUT.parent.mkdir(exist_ok=True)
    gallery.save(OUT, quality=80)
