import numpy as np
import pytest
import torch
from helpers import ground, job, write_raster
from torch.utils.data import DataLoader
from torchvision.models.detection import keypointrcnn_resnet50_fpn
from torchvision.transforms import v2

import atss
from atss import TileDataset

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")


@pytest.fixture
def manifest(tmp_path):
    for seed in range(3):
        write_raster(tmp_path / f"scenes/{seed}.png", ground(300, 200, seed=seed))
    return job(tmp_path / "scenes", 5, splits={"val": 0.3})


@pytest.mark.parametrize("inside", [False, True])
def test_a_flip_moves_boxes_masks_and_keypoints_and_swaps_the_wings(manifest, inside):
    flip = v2.RandomHorizontalFlip(1)
    (image,), (plain,) = TileDataset.collate([TileDataset(manifest)[0]])
    item = TileDataset(manifest, transforms=flip)[0] if inside else flip(*TileDataset(manifest)[0])
    (flipped,), (target,) = TileDataset.collate([item])
    assert torch.equal(flipped, image.flip(2)) and torch.equal(target["masks"], plain["masks"].flip(2))
    assert len(plain["boxes"]) and torch.equal(target["boxes"][:, 0], 300 - plain["boxes"][:, 2])
    np.testing.assert_allclose(target["keypoints"][:, [0, 3, 2, 1], 0], 300 - plain["keypoints"][..., 0], atol=1.01)


def test_keypoints_are_those_of_the_dataset_and_stay_with_their_boxes(tmp_path):
    rows = [{"type": "A320", "x": 100, "y": 100, "heading": 90}, {"type": "A320", "x": 370, "y": 300, "heading": 90}]
    manifest = job(write_raster(tmp_path / "a.png"), 0, placements=rows)
    (_,), (target,) = TileDataset.collate([TileDataset(manifest)[0]])
    assert target["keypoints"][0, 1, 1] == pytest.approx(100 - 35.8) and target["keypoints"][1, :, 2].tolist() == [
        0,
        2,
        2,
        2,
    ]
    crop = v2.CenterCrop(200)
    careful = v2.Compose([crop, v2.SanitizeBoundingBoxes(labels_getter=TileDataset.per_aircraft)])
    (_,), (target,) = TileDataset.collate([TileDataset(manifest, transforms=careful)[0]])
    assert len(target["boxes"]) == 1 and target["keypoints"][0, :, 2].tolist() == [2, 0, 0, 0]
    with pytest.raises(atss.AtssError, match="labels_getter"):
        TileDataset.collate([TileDataset(manifest, transforms=v2.Compose([crop, v2.SanitizeBoundingBoxes()]))[0]])


def test_a_batch_trains_one_of_torchvisions_detectors(manifest):
    tiles = TileDataset(manifest, transforms=v2.ToDtype(torch.float32, scale=True))
    small = {"min_size": 96, "max_size": 144, "box_batch_size_per_image": 4}
    model = keypointrcnn_resnet50_fpn(weights_backbone=None, num_classes=2, num_keypoints=4, **small)
    losses = model(*next(iter(DataLoader(tiles, 2, collate_fn=tiles.collate))))
    assert all(loss.isfinite() for loss in losses.values()) and losses["loss_keypoint"] > 0


def test_persistent_workers_follow_the_epoch_and_share_rendered_batches(tmp_path):
    manifest = job(
        write_raster(tmp_path / "a.png"), 16, kind={"type": "airliner", "source": "gan"}, output={"tiles": 8}
    )
    tiles = TileDataset(manifest)
    loader = DataLoader(tiles, collate_fn=tiles.collate, num_workers=4, persistent_workers=True)
    epochs = []
    for epoch in (0, 1, 2, 0):
        tiles.set_epoch(epoch)
        epochs.append(torch.stack([images[0] for images, _ in loader]))
        assert torch.equal(epochs[-1][5], tiles[5][0])
    assert torch.equal(epochs[0], epochs[3]) and not torch.equal(epochs[0], epochs[1])


@pytest.mark.parametrize("split", ["train", "val"])
def test_a_finished_dataset_gives_what_its_manifest_does(manifest, tmp_path, split):
    counts = atss.generate(manifest, tmp_path / "ds").images
    stored, composed = (TileDataset(source, split=split) for source in (tmp_path / "ds", manifest))
    assert len(stored) == len(composed) == counts[split] and stored.categories == composed.categories
    for index in range(len(stored)):
        torch.testing.assert_close(stored[index], composed[index], atol=0.01, rtol=0, equal_nan=True)
    for source in (tmp_path / "ds", manifest):
        with pytest.raises(atss.AtssError, match="no 'test' split"):
            TileDataset(source, split="test")
