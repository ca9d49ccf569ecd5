"""Segmentation with a void label, no background, and Dice for each image. Run with: python segmentation.py"""

import torch
from torch.utils.data import DataLoader, TensorDataset

import streammetrics as sm

BACKGROUND, VOID, CLASSES = 0, 255, 4

torch.manual_seed(0)
masks = torch.randint(CLASSES, (10, 16, 16))
logits = torch.randn(10, CLASSES, 16, 16) + 2 * torch.eye(CLASSES)[masks].movedim(-1, 1)  # your model's output
masks[:, :2] = VOID

metrics = sm.MetricCollection(
    {
        "pixel_accuracy": sm.Accuracy(class_axis=1),
        "mean_iou": sm.JaccardScore(average="macro", exclude=[BACKGROUND], class_axis=1),
        "dice_by_image": sm.Dice(average="macro", exclude=[BACKGROUND], per_sample=True, class_axis=1),
    },
    ignore_index=VOID,
)
for mask, output in DataLoader(TensorDataset(masks, logits), batch_size=4):
    metrics.update(mask, output)  # (N, H, W) and (N, C, H, W)
print(metrics.scalars())
