# The classes of rare.yaml on three other airports, among their real airliners.
seed: 2
scenes:
  - path: ../../shared/data/airbus/val.json
aircraft:
  - {type: Su-57, count: 100}
  - {type: Su-34, count: 100}
  - {type: Tu-160, count: 100}
  - {type: A-50, count: 100}
  - {type: Ka-52, count: 100}
  - {type: MQ-9, count: 100}
output: {tile: 512, tiles: 150, image: jpg}
