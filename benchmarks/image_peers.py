"""The rivals of the pyramid: small convolutional networks in PyTorch, and HOG with an SVM."""

import copy
import math
import time
from itertools import pairwise

import numpy as np
import torch
from torch import nn
from torch.nn import functional

torch.set_num_threads(1)

# Channels of each convolution; 0 is a 2x2 max pool.
SHAPES = {
    "small": (16, 0, 32, 0, 64, 0),
    "medium": (16, 0, 32, 32, 0, 64, 0),
    "large": (32, 0, 64, 64, 0, 128, 0),
}


def _tensor(images):
    return torch.from_numpy(images.reshape(*images.shape[:3], -1).copy()).permute(0, 3, 1, 2)


def _shifted(batch, reach):
    padded = functional.pad(batch, [reach] * 4, mode="replicate")
    y, x = np.random.default_rng(int(torch.randint(2**31, ()))).integers(0, 2 * reach + 1, 2)
    return padded[:, :, y : y + batch.shape[2], x : x + batch.shape[3]]


def _warped(batch):
    reach = torch.tensor([0.12, 0.12, 3 / batch.shape[2]])
    matrices = torch.eye(2, 3) + (2 * torch.rand(len(batch), 2, 3) - 1) * reach
    grid = functional.affine_grid(matrices, batch.shape, align_corners=False)
    return functional.grid_sample(batch, grid, "nearest", "border", align_corners=False)


def _mirrored(batch):
    return torch.where(torch.rand(len(batch), 1, 1, 1) < 0.5, batch.flip(3), batch)


def _folded(net):
    """`net` in bfloat16, each batch norm merged into its convolution if pooling allows that."""
    layers = []
    for layer in copy.deepcopy(net):
        if isinstance(layer, nn.BatchNorm2d) and (layer.weight > 0).all():
            last = max(k for k, earlier in enumerate(layers) if isinstance(earlier, nn.Conv2d))
            layers[last] = nn.utils.fuse_conv_bn_eval(layers[last], layer)
        else:
            layers.append(layer)
    return nn.Sequential(*layers).to(torch.bfloat16, memory_format=torch.channels_last)


class Cnn:
    """Batch norm, AdamW, one cycle, channels last and bfloat16, for `epochs` or `seconds`."""

    def __init__(self, shape, epochs=None, seconds=None, batch=128, rate=0.01, jitter="", seed=0):
        self.shape, self.epochs, self.seconds = shape, epochs, seconds
        self.batch, self.rate, self.jitter, self.seed = batch, rate, jitter, seed

    def _build(self, channels, height, width, classes):
        layers, plan = [], SHAPES[self.shape]
        for size, following in pairwise(plan):
            if not size:
                continue
            layers.append(nn.Conv2d(channels, size, 3, padding=1, bias=False))
            if not following:  # pooling first leaves a quarter of the work for the rest
                layers.append(nn.MaxPool2d(2))
                height, width = height // 2, width // 2
            layers += [nn.BatchNorm2d(size), nn.ReLU(inplace=True)]
            channels = size
        layers += [nn.Flatten(), nn.Linear(channels * height * width, classes)]
        return nn.Sequential(*layers).to(memory_format=torch.channels_last)

    def _forward(self, batch):
        with torch.autocast("cpu", torch.bfloat16):
            return self.net(batch.contiguous(memory_format=torch.channels_last)).float()

    def fit(self, images, labels):
        torch.manual_seed(self.seed)
        images, labels = _tensor(images), torch.from_numpy(labels)
        self.mean, self.spread = images[:2000].float().mean(), images[:2000].float().std()
        self.form = *images.shape[1:], int(labels.max()) + 1
        self.net = self._build(*self.form)
        optimiser = torch.optim.AdamW(self.net.parameters(), weight_decay=0.05, fused=True)
        began, seen, done, waiting = time.process_time(), 0, 0.0, labels[:0]
        while done < 1:
            while len(waiting) < self.batch:
                waiting = torch.cat([waiting, torch.randperm(len(labels))])
            rows, waiting = waiting[: self.batch], waiting[self.batch :]
            batch = (images[rows].float() - self.mean) / self.spread
            batch = _mirrored(batch) if "mirror" in self.jitter else batch
            batch = _shifted(batch, 2) if "shift" in self.jitter else batch
            batch = _warped(batch) if "warp" in self.jitter else batch
            cycle = min(0.04 + done / 0.2, (1 + math.cos(math.pi * max(0, done - 0.2) / 0.8)) / 2)
            optimiser.param_groups[0]["lr"] = self.rate * cycle
            optimiser.zero_grad()
            loss = functional.cross_entropy(self._forward(batch), labels[rows], label_smoothing=0.1)
            loss.backward()
            optimiser.step()
            seen += len(rows)
            if self.epochs:
                done = seen / (self.epochs * len(labels))
            else:
                done = (time.process_time() - began) / self.seconds
        self.net.eval()
        self.frozen = _folded(self.net)
        return self

    def save(self, path):
        torch.save([self.net.state_dict(), self.form, self.mean, self.spread], path)

    def load(self, path):
        weights, self.form, self.mean, self.spread = torch.load(path)
        self.net = self._build(*self.form).eval()
        self.net.load_state_dict(weights)
        self.frozen = _folded(self.net)
        return self

    @torch.inference_mode()
    def predict(self, images):
        batches = ((part.float() - self.mean) / self.spread for part in _tensor(images).split(128))
        inputs = (x.to(torch.bfloat16, memory_format=torch.channels_last) for x in batches)
        return torch.cat([self.frozen(batch).argmax(1) for batch in inputs]).numpy()


class HogSvm:
    """scikit-image's histograms of oriented gradients, then a linear SVM."""

    def __init__(self, cell):
        self.cell = cell

    def _features(self, images):
        from skimage.feature import hog

        how = {"pixels_per_cell": (self.cell, self.cell), "cells_per_block": (2, 2)}
        return [hog(image, channel_axis=2 if image.ndim == 3 else None, **how) for image in images]

    def fit(self, images, labels):
        from sklearn.svm import LinearSVC

        self.svm = LinearSVC().fit(self._features(images), labels)
        return self

    def predict(self, images):
        return self.svm.predict(self._features(images))
