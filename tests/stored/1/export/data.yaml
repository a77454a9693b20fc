train: images/train
val: images/val
names:
  0: F-16
