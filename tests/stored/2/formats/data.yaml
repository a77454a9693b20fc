train: images/train
val: images/val
names:
  0: Learjet-45
  1: Cessna-172
