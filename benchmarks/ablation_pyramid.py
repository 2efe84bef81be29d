"""The pyramid's methods and special paths, for `ablation.py`. Figures are test error rates."""

from functools import cache, partial

import numpy as np

from necker import PyramidClassifier
from necker.examples.drawings import drawings
from necker.pyramid.forward.batch import ForwardPass
from necker.pyramid.readout import find_basis


def cluttered(count, rng):
    """Drawings, each with a piece of another laid over it."""
    images, labels = drawings(count // 6, rng)
    return np.maximum(images, np.roll(rng.permutation(images), 14, (1, 2))), labels


def gratings(count, rng):
    """Forty classes of two noisy colour gratings, at random phases."""
    labels, waves = np.arange(count) % 40, np.random.default_rng(0).uniform(-1, 1, (40, 2, 2))
    phases = np.einsum("nwa,ayx->nwyx", waves[labels], np.mgrid[:24, :24])
    levels = np.sin(phases + rng.uniform(0, 7, (count, 2, 1, 1)))
    images = np.einsum("nwyx,nwc->nyxc", levels, rng.uniform(5, 40, (count, 2, 3)))
    return np.uint8(rng.normal(128 + images, 20).clip(0, 255)), labels


def grainy(count, rng, contrast=1 / 3):
    images, labels = drawings(count // 6, rng)
    return np.uint8(rng.normal(60 + images * contrast, 30).clip(0, 255)), labels


def imbalanced(count, rng):
    """As `cluttered`, but a training set keeps a tenth of three classes."""
    images, labels = cluttered(count, rng)
    kept = (count == TESTED) | (np.arange(count) < count // 2) | (np.arange(count) % 10 == 0)
    return images[kept], labels[kept]


TESTED = 1800


@cache
def data(make, count, seed):
    rng = np.random.default_rng([seed, 77])
    return make(count, rng), make(TESTED, rng)


def fitting(make, count):
    def case(seed):
        train, test = data(make, count, seed)
        model = PyramidClassifier(0.3, threads=1, random_state=seed)
        return lambda: 1 - model.fit(*train).score(*test)

    return case


@cache
def fitted(make, side):
    train, _ = data(make, 240, 0)
    return PyramidClassifier(resolution=side, threads=1, random_state=0).fit(*train)


def predicting(make, side, batch, calls):
    def case(seed):
        model, images = fitted(make, side), data(make, 240, 0)[1][0][:batch]

        def job():
            vars(model._model).pop("forward", None)  # so that a switch reaches its layout
            for _ in range(calls):
                model.class_scores(images)

        return job

    return case


CASES = {
    "fit, cluttered": fitting(cluttered, 600),
    "fit, 40 gratings": fitting(gratings, 400),
    "fit, grainy": fitting(grainy, 300),
    "fit, grainy and bright": fitting(partial(grainy, contrast=0.6), 300),
    "fit, imbalanced": fitting(imbalanced, 600),
    "one grey image, 100 times": predicting(cluttered, 32, 1, 100),
    "one colour image, 100 times": predicting(gratings, 64, 1, 100),
    "1,800 grey images, 5 times": predicting(cluttered, 32, TESTED, 5),
}
FITS, SINGLE, BATCH = list(CASES)[:2], list(CASES)[5:7], list(CASES)[7:]


def undamped(votes, rank, budget):
    """A basis that only standardises, with the step that is safe for its leading axis."""
    return find_basis(votes, 1, budget)


def switch(cases, **replacements):
    paths = {f"necker.pyramid.{name.replace('__', '.')}": x for name, x in replacements.items()}
    return paths, cases


SWITCHES = {
    "Single-image forward pass": switch(SINGLE, model__FEW=0),
    "One map for transforms that nothing reads": switch(
        BATCH, model__ForwardPass=lambda pyramid: ForwardPass(pyramid, keep_maps=True)
    ),
    "Selection among candidates": switch(FITS, generation__CANDIDATES=1),
    "Negated links": switch(FITS, extraction__NEGATED_SHARE=0),
    "Discarding": switch(FITS, generation__USELESS=-1),
    "Affine augmentation": switch(FITS, augmentation__SHIFT=0, augmentation__SHEAR=0),
    "Oversampling": switch(["fit, imbalanced"], augmentation__OVERSAMPLING_POWER=0),
    "Preconditioning": switch(FITS, growth__find_basis=undamped),
    "Leak in the hinge loss": switch(FITS, growth__leak_for=lambda images: 0.0),
    "Noise gate": switch(["fit, grainy", "fit, grainy and bright"], noise_gate__LEAST_NOISE=np.inf),
}
