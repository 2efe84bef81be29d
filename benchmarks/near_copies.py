"""What the search for near copies finds at each ratio: `python near_copies.py FOLDER`.

FOLDER holds .npz files with `images` of bytes. For each, the table gives the share of ordinary
images that are joined to another, and the share of simulated retakes that are joined to their
fellows. Above the ratio in use, ordinary digits begin to form lumps.
"""

import io
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import shift
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from necker.pyramid.copies import near_copies
from necker.runtime.budget import Budget

RATIOS = (0.4, 0.5, 0.55, 0.6, 0.7)
ORDINARY, RETAKEN = 400, 70  # images of each set


def retake(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """`image` shifted, exposed otherwise, with noise, and saved as JPEG."""
    moved = shift(image / 255, rng.uniform(-0.04, 0.04, 2) * len(image), order=1, mode="nearest")
    exposed = 255 * moved ** rng.uniform(0.8, 1.25) * rng.uniform(0.7, 1.1)
    noisy = rng.normal(exposed, 5).clip(0, 255).astype(np.uint8)
    file = io.BytesIO()
    Image.fromarray(noisy).save(file, "JPEG", quality=70)
    return np.array(Image.open(file))


def groups(images: np.ndarray, ratio: float) -> np.ndarray:
    """The group of each image."""
    pairs = near_copies(images[..., None], np.arange(len(images)), Budget(), ratio)
    graph = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(len(images),) * 2)
    return connected_components(graph, directed=False)[1]


def main(folder: Path) -> None:
    """Print the table."""
    rng = np.random.default_rng(0)
    print("| Joined: ordinary, retakes |", " | ".join(map(str, RATIOS)), "|")
    print("|---|" + "--:|" * len(RATIOS))
    for path in sorted(folder.glob("*.npz")):
        images = rng.permutation(np.load(path)["images"])[:ORDINARY]
        if images.ndim == 4:
            images = images.mean(3).astype(np.uint8)
        retakes = np.array([retake(image, rng) for image in images[:RETAKEN].repeat(3, 0)])
        cells = []
        for ratio in RATIOS:
            joined = 1 - (groups(images, ratio).max() + 1) / len(images)
            found = np.mean(np.diff(groups(retakes, ratio).reshape(-1, 3)) == 0)
            cells.append(f"{joined:.0%}, {found:.0%}")
        print(f"| {path.stem} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
