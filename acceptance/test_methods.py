"""Every kind of map against Captum, and attention and features against PyTorch, on small random networks."""

import numpy as np
import pytest
import torch
from captum import attr
from scipy import ndimage

from . import networks
from .program import HEADS, PROJECT, SAMPLE, grid_affine, load, run, save

# Whole millimetres, so that each voxel lies on one of the atlas's.
GRIDS = {
    "resattnet18": {"shape": [37, 44, 37], "step": [5, 5, 5]},
    "wide-cnn": {"shape": [91, 109, 91], "step": [-2, 2, 2], "crop": {"start": [9, 18, 4], "shape": [72, 72, 72]}},
}
LAYERS = {"resattnet18": "stage2", "wide-cnn": "block3"}


class Network(torch.nn.Module):
    """Stands in for the dict of taps, so that Captum can hook one layer."""

    def __init__(self, function, weights, layer):
        super().__init__()
        self.function, self.weights, self.name, self.layer = function, weights, layer, torch.nn.Identity()

    def __setitem__(self, name, value):
        if name == self.name:
            self.layer(value)

    def forward(self, x):
        return self.function(self.weights, x, self)


class Case:
    """A random network, and Colin27 on its grid with noise, which breaks the ties in the pools."""

    def __init__(self, folder, architecture):
        path, width = folder / "model.safetensors", 1 if architecture == "wide-cnn" else 8
        run("models", "init", "--arch", architecture, "--width", width, "--out", path)
        description, weights = networks.read_model(path)
        self.recipe = description["recipe"] = description["recipe"] | GRIDS[architecture]
        torch.manual_seed(0)
        for name, value in weights.items():
            if name.endswith("gamma"):
                value.fill_(1)
            elif ".attention." in name:
                # A random network would attend to every place alike.
                value.mul_(200 if name.endswith(("query.weight", "key.weight")) else 4)
        if architecture == "wide-cnn":
            weights["head.embed.weight"] = torch.randn(1024, 64 * 2**3) / 20
        networks.write_model(path, description, weights)
        function = networks.wide_cnn if architecture == "wide-cnn" else networks.resattnet
        self.folder, self.layer = folder, LAYERS[architecture]
        self.network, self.target = Network(function, weights, self.layer), len(description["output"]["names"]) - 1

        values = self.on_grid(HEADS["colin27"], 1)
        values += np.random.default_rng(0).uniform(0.001, 0.02, values.shape).astype("f4") * values.max()
        self.x = networks.network_input(self.recipe, values).requires_grad_()
        scan = save(folder / "scan.nii", values, grid_affine(self.recipe))
        self.options = [scan, "--prepared", "--model", path, "--out", folder]

    def on_grid(self, path, order):
        values, affine = load(path)
        source_from_grid = np.linalg.inv(affine) @ grid_affine(self.recipe)
        return ndimage.affine_transform(values, source_from_grid, output_shape=self.recipe["shape"], order=order)

    def map(self, method, *options):
        (result,) = run("explain", *self.options, "--space", "layer", "--smooth", 0, "--method", method, *options)
        return load(result["outputs"][0])[0]

    def baseline(self, name):
        sigma = 6 / abs(self.recipe["step"][0])
        blurred = ndimage.gaussian_filter(self.x.detach().numpy(), sigma, truncate=2.5, axes=(2, 3, 4))
        return torch.tensor(blurred) * (name == "blur")


@pytest.fixture(scope="module", params=list(GRIDS)[: 1 if SAMPLE else None])
def case(request, tmp_path_factory):
    return Case(tmp_path_factory.mktemp("methods"), request.param)


def relative(found, expected):
    expected = expected.detach().numpy().reshape(found.shape)
    assert expected.any()
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def assert_agrees(name, found, expected, tolerance):
    print(f"{name}: {(error := relative(found, expected)):.0e}")
    assert error < tolerance


def test_saliency(case):
    assert_agrees("saliency", case.map("saliency"), attr.Saliency(case.network).attribute(case.x, case.target), 2e-2)


def test_grad_cam(case):
    cam = attr.LayerGradCam(case.network, case.network.layer)
    # A random network's Grad-CAM can be negative throughout for a class.
    maps = [cam.attribute(case.x, target, relu_attributions=True) for target in range(case.target + 1)]
    best = int(np.argmax([float(one.detach().sum()) for one in maps]))
    name = [["CN", "AD"], ["CN", "MCI", "AD"]][case.target - 1][best]
    assert_agrees("Grad-CAM", case.map("gradcam", "--layer", case.layer, "--class", name), maps[best], 1e-3)


def test_hirescam_is_gradient_times_activation(case):
    products = attr.LayerGradientXActivation(case.network, case.network.layer).attribute(case.x, case.target)
    assert_agrees("HiResCAM", case.map("hirescam", "--layer", case.layer), products.sum(1).relu(), 2e-2)


def test_smoothgrad_is_as_near_to_captums_as_captums_is_to_itself_with_other_noise(case):
    def captums(noise):
        spread = noise * float(np.ptp(case.x.detach().numpy()))
        tunnel = attr.NoiseTunnel(attr.Saliency(case.network))
        return tunnel.attribute(case.x, nt_samples=8, nt_samples_batch_size=1, stdevs=spread, target=case.target)

    def smoothed(values):
        return ndimage.gaussian_filter(np.squeeze(values), 3)

    torch.manual_seed(0)
    found, expected = case.map("smoothgrad", "--samples", 8), captums(0.1)
    other = captums(0.1).detach().numpy()[0, 0]
    ours, own = (relative(one, expected) for one in (found, other))
    # Smoothing takes out the draw, and leaves what the size of the noise does.
    coarse = torch.tensor(smoothed(expected.detach().numpy()))
    right, wrong = (
        relative(smoothed(one), coarse) for one in (found, case.map("smoothgrad", "--samples", 8, "--noise", 0.2))
    )
    print(
        f"SmoothGrad: {ours:.3f}, Captum from itself {own:.3f}; smoothed {right:.3f}, with twice the noise {wrong:.3f}"
    )
    assert ours == pytest.approx(own, rel=0.1)
    assert right < wrong
    plain = attr.Saliency(case.network).attribute(case.x, case.target)
    assert relative(case.map("smoothgrad", "--samples", 2, "--noise", 0), plain) < 2e-2


@pytest.mark.parametrize("baseline", ["zero", "blur"])
def test_integrated_gradients(case, baseline):
    steps = 8 if SAMPLE else 50
    # Near zero, PyTorch's f32 loses the wide CNN's input under its first bias.
    weights = {name: value.double() for name, value in case.network.weights.items()}
    expected = attr.IntegratedGradients(Network(case.network.function, weights, case.layer)).attribute(
        case.x.double(), case.baseline(baseline).double(), case.target, n_steps=steps, internal_batch_size=1
    )
    found = case.map("integrated-gradients", "--baseline", baseline, "--samples", steps)
    assert_agrees(f"integrated gradients from {baseline}", found, expected, 2e-2)


@pytest.mark.parametrize("baseline", ["blur"] if SAMPLE else ["zero", "blur"])
def test_occlusion_is_feature_ablation_by_region(case, baseline):
    labels = case.on_grid(PROJECT / "assets" / "template" / "cerebra.nii.gz", 0)
    if crop := case.recipe["crop"]:
        labels = labels[tuple(slice(at, at + side) for at, side in zip(crop["start"], crop["shape"], strict=True))]
    regions = torch.tensor(np.unique(labels, return_inverse=True)[1].reshape(labels.shape))[None, None]
    falls = attr.FeatureAblation(case.network).attribute(
        case.x.detach(), case.baseline(baseline), case.target, feature_mask=regions
    )
    assert_agrees(
        f"occlusion by {baseline}", case.map("occlusion", "--baseline", baseline), falls * (regions > 0), 1e-2
    )


def test_attention_is_a_row_of_the_last_blocks_softmax(tmp_path, monkeypatch):
    case, inputs, attention = Case(tmp_path, "resattnet18"), {}, networks.attention
    monkeypatch.setattr(networks, "attention", lambda w, name, x: attention(w, name, inputs.setdefault(name, x)))
    case.network(case.x)
    name = "stage3.2.attention"
    query, key = (networks.conv(case.network.weights, f"{name}.{part}", inputs[name])[0] for part in ("query", "key"))
    rows = []
    for cell in (0, 1, 2), (2, 1, 1):
        # Stage 3 has a cell for every 16 voxels.
        place = grid_affine(case.recipe) @ [*(16 * index + 2 for index in cell), 1]
        rows.append(case.map("attention", "--layer", "stage3", f"--at={place[0]},{place[1]},{place[2]}"))
        assert_agrees("attention", rows[-1], (query[:, *cell] @ key.flatten(1)).softmax(0), 1e-4)
    assert relative(rows[0], torch.tensor(rows[1])) > 1e-2


def test_the_features_are_the_channels_with_the_highest_mean(case):
    values = attr.LayerActivation(case.network, case.network.layer).attribute(case.x)
    (result,) = run("features", *case.options, "--layer", case.layer)
    assert result["channels"] == values.mean((0, 2, 3, 4)).argsort(descending=True)[:17].tolist()
