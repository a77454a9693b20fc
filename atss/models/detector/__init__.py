"""The aircraft detector. It gives boxes, keypoints, masks and the sun, and runs with torch or without."""
