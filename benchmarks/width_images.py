"""Time vision and the image classifier through each interface, beside their peers.

python benchmarks/width_images.py [WORD ...]

WORD is any of denoise, stereo, segment, fit, predict, files, commands, cores and quality.
It needs the group vision-peers, and PyTorch. Every input is generated.
"""

import sys
import tempfile
from copy import deepcopy
from functools import partial
from itertools import product
from pathlib import Path
from timeit import repeat

import numpy as np
from PIL import Image
from side_by_side import NECKER, print_head, print_row

import necker

SIZES = (64, 48), (640, 480), (2024, 1518)
# Images to learn from, and the fewest epochs tried in which the CNN errs as little as necker.
# On 40 images it never does, and gains little after these.
LESSONS = {40: 512, 2000: 3, 20_000: 1}
HERE = Path(__file__).parent
SCRIPTS = {
    "denoise": "out = 255 * peers.exact_cut(read('0.png', 0) > 0, 0.1, 1.1)",
    "stereo": "out = peers.semi_global(read('0.png'), read('1.png'), 63, 3)",
    "segment": "out = peers.grab_cut(read('0.png'), read('1.png', 0))",
}
VISION_SCRIPT = """
import cv2, vision_peers as peers
read = lambda name, *how: cv2.imread('{folder}/' + name, *how)
{work}
cv2.imwrite('{folder}/theirs.png', out.astype('uint8'))
"""
FOLDER_SCRIPT = """
import pathlib, numpy, PIL.Image, torch, image_peers
paths = sorted(pathlib.Path('{folder}/images').glob('*/*.png'))
images = numpy.array([PIL.Image.open(path) for path in paths])
labels = numpy.array([int(path.parent.name) for path in paths])
"""


def scene(task, size):
    """The arguments of a vision task, and the truth."""
    import vision_scenes as scenes

    shape = size[::-1]
    if task == "denoise":
        truth = scenes.smooth_noise(np.random.default_rng(7), shape, 24) > 0
        return (truth ^ (np.random.default_rng(8).random(shape) < 0.1),), truth
    if task == "stereo":
        pair = scenes.planes(7, shape, min(size[0] // 8, 63))
        return (pair.left, pair.right, pair.max_disparity), pair.truth
    _, image, strokes, truth = scenes.collage(207, shape)
    return (image, strokes), truth


def peer_of(task):
    import vision_peers as peers

    return {
        "denoise": partial(peers.exact_cut, flip_rate=0.1, link=1.1),
        "stereo": partial(peers.semi_global, block=3),
        "segment": peers.grab_cut,
    }[task]


def seeing(task, folder, ours):
    with np.load(folder / "inputs.npz") as arrays:
        inputs = [part if part.ndim else int(part) for part in arrays.values()]
    work = partial(getattr(necker.vision, task), rng=0) if ours else peer_of(task)
    return partial(work, *inputs)


def script(text):
    return [sys.executable, "-c", f"import sys; sys.path.insert(0, {str(HERE)!r})\n{text}"]


def vision_rows(task, folder):
    name = {"denoise": "PyMaxflow", "stereo": "SGBM", "segment": "GrabCut"}[task]
    for size in SIZES:
        inputs, label = scene(task, size)[0], "{}x{}".format(*size)
        np.savez(folder / "inputs.npz", *inputs)
        ours, theirs = (partial(seeing, task, folder, own) for own in (True, False))
        print_row(task, "function", label, ours, {name: theirs})
        if size == SIZES[0]:
            continue
        files = [folder / f"{k}.png" for k in range(len(inputs[:2]))]
        for path, pixels in zip(files, inputs, strict=False):
            Image.fromarray(pixels).save(path, compress_level=1)
        command = [
            NECKER,
            task,
            *files,
            "-o",
            folder / "ours.png",
            *["-d", "63"] * (task == "stereo"),
        ]
        theirs = script(VISION_SCRIPT.format(folder=folder, work=SCRIPTS[task]))
        print_row(task, "command", label, command, {name: theirs})


def letters(count, seed):
    """Ten letters in many typefaces, turned, moved and noisy, at 28x28."""
    from matplotlib import get_data_path
    from PIL import ImageDraw, ImageFont

    rng, labels, glyphs = np.random.default_rng(seed), np.arange(count) % 10, []
    paths = sorted(Path(get_data_path(), "fonts/ttf").glob("*.ttf"))
    for path in paths:
        if path.name.startswith(("DejaVu", "STIXGeneral")) and "Display" not in path.name:
            glyphs.append([Image.new("L", (28, 28)) for _ in range(10)])
            for glyph, letter in zip(glyphs[-1], "abcdeghnos", strict=True):
                ImageDraw.Draw(glyph).text(
                    (14, 13), letter, 200, ImageFont.truetype(path, 22), "mm"
                )
    images = [
        glyphs[rng.integers(len(glyphs))][label].rotate(
            rng.uniform(-25, 25), Image.Resampling.BILINEAR, translate=tuple(rng.uniform(-3, 3, 2))
        )
        for label in labels
    ]
    return np.uint8((np.array(images) + rng.normal(30, 35, (count, 28, 28))).clip(0, 255)), labels


def learner(name, count, epochs=None):
    if name == "necker":
        return necker.PyramidClassifier(random_state=0)
    import image_peers

    if name == "HOG":
        return image_peers.HogSvm(7)
    batch, jitter = min(count, 64), "warp" * (count < 10_000)
    return image_peers.Cnn("small", epochs or LESSONS[count], batch=batch, jitter=jitter)


def fitting(name, count):
    return partial(learner(name, count).fit, *letters(count, 1))


def trained(name):
    """The time to predict does not depend on how long a CNN has learned."""
    return learner(name, 2000, epochs=0.1).fit(*letters(2000 if name == "necker" else 100, 1))


def learning_more(count):
    model, more = trained("necker"), letters(count, 2)
    return lambda: deepcopy(model).partial_fit(*more)


def predicting(name, count):
    return partial(trained(name).predict, letters(count, 2)[0])


def saving(name, path):
    return partial(trained(name).save, path)


def loading(name, path):
    model = trained(name)
    model.save(path)
    return partial(necker.load if name == "necker" else model.load, path)


def row(job, size, side, *arguments, peers=("CNN",)):
    theirs = {name: partial(side, name, *arguments) for name in peers}
    print_row(job, "estimator", size, partial(side, "necker", *arguments), theirs)


def fit(folder):
    for count in LESSONS:
        row("fit", f"{count:,} images", fitting, count)
    for count in 1, 2000:
        print_row("partial_fit", "estimator", f"{count:,} more", partial(learning_more, count), {})


def predict(folder):
    for count in 1, 8, 10_000:
        row("predict", f"{count:,}", predicting, count, peers=("CNN", "HOG")[: 1 + (count < 100)])


def files(folder):
    row("save", "a model", saving, folder / "model")
    row("load", "a model", loading, folder / "model")


def commands(folder):
    images, model = folder / "images", folder / "ours.model"
    for k, (image, label) in enumerate(zip(*letters(2000, 1), strict=True)):
        (images / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(images / f"{label}/{k}.png")
    start, theirs = FOLDER_SCRIPT.format(folder=folder), f"'{folder}/theirs.model'"
    cnn = f"image_peers.Cnn('small', {LESSONS[2000]}, batch=64, jitter='warp')"
    peer = script(f"{start}{cnn}.fit(images, labels).save({theirs})")
    print_row(
        "train", "command", "2,000 files", [NECKER, "train", images, "-o", model], {"CNN": peer}
    )
    for name, place, pattern in (
        ("1 file", images / "0/0.png", "0/0"),
        ("2,000 files", images, "*/*"),
    ):
        peer = script(f"{start.replace('*/*', pattern)}print({cnn}.load({theirs}).predict(images))")
        print_row("classify", "command", name, [NECKER, "classify", model, place], {"CNN": peer})


def cores(folder):
    """How many times sooner two threads finish than one."""
    for task, size in product(SCRIPTS, SIZES[1:]):
        work = partial(getattr(necker.vision, task), *scene(task, size)[0], rng=0)
        one, two = (min(repeat(partial(work, threads=n), number=1, repeat=3)) for n in (1, 2))
        print(task, size, f"{one / two:.2f}")


def quality(folder):
    """Each side's errors, in percent, on the inputs that are timed."""
    for task in SCRIPTS:
        for size in SIZES:
            inputs, truth = scene(task, size)
            answers = getattr(necker.vision, task)(*inputs, rng=0).labels, peer_of(task)(*inputs)
            wrong = (abs(1.0 * answer - truth) > (task == "stereo") for answer in answers)
            print(task, size, *(f"{100 * part.mean():.2f}" for part in wrong))
    unseen, truth = letters(3000, 3)
    for count in LESSONS:
        for name in "necker", "CNN", "HOG":
            answers = learner(name, count).fit(*letters(count, 1)).predict(unseen)
            print("fit", count, name, f"{100 * (answers != truth).mean():.2f}")


if __name__ == "__main__":
    tables = {task: partial(vision_rows, task) for task in SCRIPTS}
    tables |= {table.__name__: table for table in (fit, predict, files, commands)}
    print_head()
    for word in sys.argv[1:] or tables:
        with tempfile.TemporaryDirectory() as scratch:
            {**tables, "cores": cores, "quality": quality}[word](Path(scratch))
