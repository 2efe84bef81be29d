import pickle
import signal
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.utils.estimator_checks import check_estimator

import necker
from necker import PyramidClassifier, store
from necker.examples.drawings import drawings, write_drawings
from necker.pyramid import novelty, retina

IMAGES, LABELS = drawings(12, 1)
UNSEEN, TRUTH = drawings(100, 2)


def fitted(images=IMAGES, labels=LABELS, **settings):
    settings = {"effort": 0.15, "random_state": 0, "threads": 1, **settings}
    return PyramidClassifier(**settings).fit(images, labels)


@pytest.fixture(scope="module")
def model():
    return fitted()


@pytest.fixture(scope="module")
def digits():
    rows, labels = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(labels))
    return rows[order], labels[order]


def test_scikit_learns_contract():
    check_estimator(PyramidClassifier(effort=0.05, resolution=8, threads=1), on_skip=None)


def test_it_learns_and_knows_how_well(model):
    assert model.score(UNSEEN, TRUTH) > 0.88
    assert model.held_out_accuracy_ == pytest.approx(model.score(UNSEEN, TRUTH), abs=0.12)
    assert {step.action for step in model.history_} >= {"start", "reweight", "grow", "finish"}
    assert model.transform(IMAGES).shape == (72, len(model.get_feature_names_out()))


def test_labels_that_mean_nothing_are_not_passed_off_as_learned():
    noise = fitted(UNSEEN[::2], np.random.default_rng(0).permutation(300) % 2)
    assert abs(noise.held_out_accuracy_ - 0.5) < 4 * 0.5 / np.sqrt(300)
    assert noise.predict_proba(IMAGES).max(1).mean() < 0.62
    assert set(noise.predict(IMAGES, error_rate=0.1)) == {"unknown"}


def test_probabilities_are_calibrated_and_unknown_holds_the_rate(digits):
    rows, labels = digits
    noisy = rows + np.random.default_rng(1).normal(0, 6, rows.shape)
    model = fitted(noisy[:900], labels[:900], resolution=8)
    chances, right = model.predict_proba(noisy[900:]), model.predict(noisy[900:]) == labels[900:]
    assert right.mean() < 0.9
    assert chances.max(1).mean() == pytest.approx(right.mean(), abs=0.06)
    answered = model.predict(noisy[900:], error_rate=0.05, unknown=-1) != -1
    assert answered.mean() > 0.2
    assert right[answered].mean() > 0.95 - 3 * np.sqrt(0.05 / answered.sum())


FORMS = {
    "inverted": lambda x: 255 - x,
    "float32": lambda x: x / np.float32(255),
    "inverted float64": lambda x: 1 - x / 255,
    "float to 255": lambda x: x.astype(float),
    "uint16": lambda x: x.astype(np.uint16) * 257,
    "flat": lambda x: x.reshape(len(x), -1),
    "list": list,
    "pillow": lambda x: [Image.fromarray(image) for image in x],
    "grey as colour": lambda x: np.stack([x] * 3, 3),
    "opaque": lambda x: np.stack([x, x, x, x | 255], 3),
    "fortran": np.asfortranarray,
}


@pytest.mark.parametrize("form", FORMS)
def test_the_form_of_the_images_does_not_matter(model, form):
    expected, images = model.class_scores(UNSEEN[::9]), FORMS[form](UNSEEN[::9])
    other = fitted(FORMS[form](IMAGES))
    assert (other.class_scores(images) == expected).all()
    if "inverted" not in form:
        assert (model.class_scores(images) == expected).all()
        assert (other.class_scores(UNSEEN[::9]) == expected).all()
        assert (other.class_scores(UNSEEN[::9] / 255) == expected).all()


@pytest.mark.parametrize(
    "form", [lambda x: x.astype(np.uint16) * 16, lambda x: (x - 20.0) / 50, lambda x: x / 1e7]
)
def test_unusual_ranges_are_stretched(model, form):
    assert (fitted(form(IMAGES)).predict(form(UNSEEN)) == model.predict(UNSEEN)).mean() > 0.9


def test_threads_do_not_change_the_result(model):
    assert (fitted(threads=3).class_scores(UNSEEN) == model.class_scores(UNSEEN)).all()


def test_mixed_sizes_colour_and_two_examples_a_class():
    rng = np.random.default_rng(0)

    def tinted(count):
        labels = np.arange(count) % 3
        sizes = rng.integers([20, 60], [40, 200], (count, 2))
        images = [rng.integers(0, 150, (*size, 3), np.uint8) for size in sizes]
        return [
            x + 100 * np.eye(3, dtype=np.uint8)[k] for x, k in zip(images, labels, strict=True)
        ], labels

    model = fitted(*tinted(6))
    height, width, channels = model.pyramid_.shape
    assert (width > 2 * height, channels) == (True, 3)
    assert model.score(*tinted(30)) == 1
    assert model.explain(np.zeros((7, 300), np.uint8)).votes.shape == (7, 300)


def test_a_rare_class_is_not_drowned():
    images, labels = drawings(200, 3)
    kept = (labels != "cup") | (np.arange(len(labels)) % 200 < 5)
    assert (
        fitted(images[kept], labels[kept]).predict(UNSEEN[TRUTH == "cup"]) == "cup"
    ).mean() > 0.6


def test_hundreds_of_classes():
    rng = np.random.default_rng(0)
    patterns, labels = (
        rng.integers(0, 200, (200, 4, 4)).repeat(3, 1).repeat(3, 2),
        np.arange(600) % 200,
    )
    images = (patterns[labels] + rng.integers(0, 50, (600, 12, 12))).astype(np.uint8)
    model = fitted(images[:400], labels[:400], resolution=12, effort=0.05)
    assert model.score(images[400:], labels[400:]) > 0.9


def test_a_set_too_large_for_memory_goes_through_a_file(model, tmp_path, monkeypatch):
    monkeypatch.setattr(retina, "MOST_BYTES_IN_MEMORY", 1000)
    np.save(tmp_path / "images.npy", IMAGES / 255)
    spilled = fitted(np.load(tmp_path / "images.npy", mmap_mode="r"))
    assert (spilled.class_scores(UNSEEN) == model.class_scores(UNSEEN)).all()


def test_a_folder_gives_what_its_arrays_give(model, tmp_path):
    write_drawings(tmp_path / "shapes", 12, 1)
    from_files = fitted(tmp_path / "shapes", None)
    assert (from_files.class_scores(tmp_path / "shapes") == model.class_scores(IMAGES)).all()
    assert from_files.predict(str(tmp_path / "shapes/T/000.png")) == ["T"]


def test_partial_fit_adds_a_class_and_keeps_the_old_ones(tmp_path):
    new = LABELS == "E"
    model = fitted(IMAGES[~new], LABELS[~new])
    model.save(tmp_path / "small")
    model.save(tmp_path / "full", statistics=True)
    with pytest.raises(ValueError, match="statistics=True"):
        necker.load(tmp_path / "small").partial_fit(IMAGES[new], LABELS[new])
    loaded = necker.load(tmp_path / "full").partial_fit(IMAGES[new], LABELS[new])
    right = model.partial_fit(IMAGES[new], LABELS[new]).predict(UNSEEN) == TRUTH
    assert min(right[TRUTH == "E"].mean(), right[TRUTH != "E"].mean()) > 0.85
    assert (loaded.class_scores(UNSEEN) == model.class_scores(UNSEEN)).all()
    assert 60 <= model.n_held_out_ <= 72  # a few look-alikes count as one


def test_partial_fit_improves_with_each_batch_even_of_one_image(digits):
    rows, labels = digits
    model, scores = PyramidClassifier(0.15, resolution=8, threads=1, random_state=0), []
    for batch in slice(12), slice(12, 13), slice(13, 60), slice(60, 600):
        model.partial_fit(rows[batch], labels[batch], classes=range(10))
        assert len(model.classes_) == 10
        scores.append(model.score(rows[1000:], labels[1000:]))
    assert scores[0] < scores[2] < scores[3]
    assert scores[3] > 0.93


@pytest.mark.parametrize("settings", [{}, {"mirror": True, "effort": 3, "max_transforms": 40}])
def test_the_vote_map_sums_to_the_score(settings):
    model = fitted(**settings)
    scores = model.class_scores(UNSEEN[:1])[0]
    for label, score in zip(model.classes_, scores, strict=True):
        reasons = model.explain(UNSEEN[0], label)
        assert reasons.votes.sum() == pytest.approx(score, abs=1e-3)
        assert reasons.by_transform.sum() + reasons.bias == pytest.approx(score, abs=1e-3)
    assert model.explain(UNSEEN[0]).label == model.predict(UNSEEN[:1])[0]


@pytest.mark.parametrize("mirror", [False, True])
def test_the_vote_map_finds_the_evidence(mirror):
    images, labels = (
        np.random.default_rng(0).integers(0, 60, (60, 24, 40), np.uint8),
        np.arange(60) % 2,
    )
    images[1::2, 3:8, 29:36] = 255
    votes = fitted(images, labels, mirror=mirror).explain(images[1]).votes
    y, x = np.unravel_index(votes.argmax(), votes.shape)
    assert (0 <= y <= 10, 26 <= x <= 38) == (True, True)


def test_transforms_have_trees_and_typical_patches(model):
    transforms = model.transforms(IMAGES)
    assert sum(transform.worth for transform in transforms) == pytest.approx(1)
    assert transforms[-1].tree().count("\n") >= 4
    for seen in transforms[0], fitted(255 - IMAGES).transforms(255 - IMAGES)[1]:
        assert "brighter right" in seen.name
        assert seen.typical[:, -1].mean() > seen.typical[:, 0].mean() + 50
        assert seen.picture[:, -1].mean() > seen.picture[:, 0].mean()


def test_a_saved_model_is_the_same_and_holds_no_image(model, tmp_path):
    model.predict(IMAGES)
    model.save(tmp_path / "model")
    for twin in necker.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert (twin.class_scores(UNSEEN) == model.class_scores(UNSEEN)).all()
        assert (twin.predict(UNSEEN, 0.1) == model.predict(UNSEEN, 0.1)).all()
        assert twin.history_ == model.history_
    saved = (tmp_path / "model").read_bytes()
    assert not any(image[15:17].tobytes() in saved for image in IMAGES if image[16].std() > 50)
    fitted(UNSEEN, TRUTH).save(tmp_path / "more")
    assert (tmp_path / "more").stat().st_size < 1.6 * len(saved)


@pytest.mark.parametrize(
    ("name", "harm"),
    [
        ("layer1.links", lambda x: x + 500),
        ("layer0.links", lambda x: x[:, :, :2]),
        ("layer2.gains", lambda x: x[1:]),
        ("class.weights", lambda x: x[:, 1:]),
        ("model.looks", lambda x: x * np.nan),
    ],
)
def test_a_file_whose_parts_do_not_fit_is_refused(model, tmp_path, name, harm):
    model.save(tmp_path / "model")
    stored = store.read(tmp_path / "model")
    arrays = {**stored.arrays, name: harm(stored.arrays[name])}
    store.write(tmp_path / "model", replace(stored, arrays=arrays))
    with pytest.raises(ValueError, match="damaged"):
        necker.load(tmp_path / "model")


@pytest.mark.parametrize("stage", ["growing", "reweighting"])
def test_ctrl_c_leaves_a_usable_model(stage):
    def interrupt(doing, share):
        if doing.startswith(stage) and share > 0.2 and not calls:
            calls.append(signal.raise_signal(signal.SIGINT))

    calls, model = [], PyramidClassifier(0.15, threads=1, random_state=0, verbose=interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(IMAGES, LABELS)
    assert model.score(UNSEEN, TRUTH) > 0.7


def with_nan():
    images = IMAGES / 255
    images[5, 2, 3] = np.nan
    return images


@pytest.mark.parametrize(
    ("images", "labels", "settings", "message"),
    [
        (IMAGES[:5], LABELS[:5], {}, "one class, 'D'"),
        (with_nan(), LABELS, {}, "image 5 has NaN or infinity at row 2, column 3"),
        (IMAGES, LABELS[1:], {}, "72 images but 71 labels"),
        (IMAGES[:0], LABELS[:0], {}, "no images"),
        (np.stack([IMAGES] * 3, 1), LABELS, {}, "channels last"),
        (IMAGES[:, :30].reshape(72, -1), LABELS, {}, "say image_shape"),
        (IMAGES.reshape(72, -1), LABELS, {"image_shape": (30, 32)}, "960 values a row, not 1024"),
        ([np.broadcast_to(np.uint8(0), (11_000, 11_000))] * 2, [0, 1], {}, "120,000,000 pixels"),
        (IMAGES, LABELS, {"effort": 0}, "effort must be"),
        (IMAGES, LABELS, {"max_transforms": 5}, "22 built-in"),
        (IMAGES, LABELS, {"guidance": "luck"}, "guidance must be"),
        (IMAGES, LABELS, {"competition": "war"}, "competition must be"),
    ],
)
def test_bad_input_to_fit(images, labels, settings, message):
    with pytest.raises(ValueError, match=message):
        fitted(images, labels, **settings)


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (with_nan(), "image 5 has NaN"),
        (IMAGES[0], r"as in \[image\]"),
        (np.zeros((32, 32, 3)), r"as in \[image\]"),
        ((IMAGES - 128.0) / 64, "scale it from 0 to 1"),
    ],
)
def test_bad_input_to_predict(model, images, message):
    with pytest.raises(ValueError, match=message):
        deepcopy(model).predict(images)


def test_an_image_a_little_brighter_than_any_before_is_not_taken_for_bytes():
    model, images = fitted(IMAGES / 255 * 1.9), UNSEEN[:60] / 255
    assert (model.predict(images * 2.2) == model.predict(images * 1.9)).mean() > 0.8


def test_a_missing_label_is_named():
    with pytest.raises(ValueError, match="image 1 has no label"):
        fitted(IMAGES[:3], ["a", None, "b"])


def test_images_that_only_look_misscaled_are_judged():
    dark = IMAGES.astype(np.uint16) * np.where(np.arange(len(IMAGES)) % 5, 257, 1)[:, None, None]
    fitted(dark.astype(np.uint16), effort=0.05).predict(dark.astype(np.uint16))
    pale = (UNSEEN // 4 + 190) / 127.5 - 1
    assert len(fitted(IMAGES / 127.5 - 1, effort=0.05).predict(pale)) == len(pale)


def test_bytes_in_a_16_bit_array_are_not_judged_as_black_images():
    images, labels = drawings(4, rng=0)
    model = PyramidClassifier(effort=0.25, random_state=0).fit(images, labels)
    with pytest.raises(ValueError, match=r"image 0 has 16 bits .* convert it to uint8"):
        model.predict(images.astype(np.uint16))


def test_a_few_images_get_exactly_the_scores_of_many(model):
    assert (model.class_scores(UNSEEN[:3]) == model.class_scores(UNSEEN)[:3]).all()


NOISE = np.random.default_rng(0).permuted(UNSEEN.reshape(len(UNSEEN), -1), axis=1)


@pytest.mark.parametrize(
    "odd", [255 - UNSEEN, 0 * UNSEEN, 0 * UNSEEN + 255, UNSEEN // 200, NOISE.reshape(UNSEEN.shape)]
)
def test_blank_inverted_and_scrambled_images_earn_no_confidence(model, odd, tmp_path):
    model.save(tmp_path / "model")
    loaded = necker.load(tmp_path / "model")
    assert loaded.predict_proba(odd).max() < 0.3 < loaded.predict_proba(UNSEEN).max(1).mean()
    reasons = loaded.explain(odd[0])
    assert reasons.votes.sum() == pytest.approx(reasons.score, abs=1e-3)


def test_images_that_were_novel_can_be_learned(model):
    taught = deepcopy(model).partial_fit(255 - IMAGES, ["inverted"] * len(IMAGES))
    assert taught.predict_proba(255 - UNSEEN)[:, taught.classes_ == "inverted"].mean() > 0.7


def test_the_novelty_statistics_match_their_twin():
    image = np.random.default_rng(0).integers(0, 256, (1, 6, 9, 3), np.uint8)
    flat = image.ravel().astype(float)
    changes = (abs(flat[:-27] - flat[27:]) + abs(flat[:-27] - flat[3:-24])).sum() / flat.size
    expected = image[0, :-1].mean(), image[0, [0, -1]].mean(), np.log(changes + 0.25)
    distant = abs(flat - np.roll(flat, 3 * 27 + 3 * 3)).mean()
    nearby = min(abs(flat[:-27] - other).mean() for other in (flat[27:], flat[3:-24]))
    assert novelty.range_of(image)[1] == pytest.approx([*expected, nearby / (distant + 0.25)])


@pytest.mark.parametrize(
    "taught, shown",
    [
        (IMAGES, UNSEEN / 80 - 0.8),
        (IMAGES / 127.5 - 1, UNSEEN),
        (IMAGES / 127.5 - 1, UNSEEN * 1.0),
        (IMAGES / 80 - 0.8, UNSEEN / 255),
        (IMAGES / 127.5 - 1, (UNSEEN // 2 + 20) / np.float32(255)),
        (IMAGES // 16, UNSEEN // 2 + 100),
    ],
)
def test_images_on_another_scale_are_refused(taught, shown):
    with pytest.raises(ValueError, match=r"another scale|unlike the training images"):
        fitted(taught, effort=0.05).predict(shown)


@pytest.mark.parametrize("count", [12, 29, 47, 70])
def test_any_small_share_of_new_images_can_be_learned(digits, count):
    rows, labels = digits
    taught = fitted(rows[:600], labels[:600]).partial_fit(rows[-count:], labels[-count:])
    assert taught.score(rows[600:1200], labels[600:1200]) > 0.9


def test_a_stream_of_single_images_wears_nothing_away(digits):
    rows, labels = digits
    taught = fitted(rows[:600], labels[:600])
    before = taught.predict_proba(rows[900:])[np.arange(len(rows) - 900), labels[900:]].mean()
    for k in range(600, 625):
        taught.partial_fit(rows[k : k + 1], labels[k : k + 1])
    after = taught.predict_proba(rows[900:])[np.arange(len(rows) - 900), labels[900:]].mean()
    assert after > before - 0.005


def test_noise_is_shut_out_unless_the_signal_lies_beneath_it(model, tmp_path):
    rng, (images, labels) = np.random.default_rng(0), drawings(100, 3)
    grainy = fitted(np.uint8(rng.normal(60 + images / 2, 25).clip(0, 255)), labels)
    grainy.save(tmp_path / "model")
    assert necker.load(tmp_path / "model").pyramid_.noise_gate == pytest.approx(1.25 * 25, rel=0.2)
    sides = np.arange(600) % 2
    faint = 128 + rng.normal(0, 25, (600, 24, 24))
    faint[sides == 1] += 4 * np.sin(np.arange(24))
    assert fitted(faint, sides).pyramid_.noise_gate == model.pyramid_.noise_gate == 0
