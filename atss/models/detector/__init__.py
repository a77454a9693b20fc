"""The aircraft detector. It gives boxes, classes, keypoints and masks, and runs with torch or without."""
