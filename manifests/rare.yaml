# Six classes that few datasets have. The manual's worked example (docs/aircraft.md) trains a detector on this.
seed: 1
scenes:
  - path: ../../shared/data/airbus/empty.json
aircraft:
  - {type: Su-57, count: 400, covered: 0.2}
  - {type: Su-34, count: 400, covered: 0.2, sheltered: 0.1}
  - {type: Tu-160, count: 400}
  - {type: A-50, count: 400}
  - {type: Ka-52, count: 400, paint: [dark, woodland, desert]}
  - {type: MQ-9, count: 400, shaded: 0.1}
conditions: {haze: [0, 0.4], cloud: [0, 0.3], noise: [0, 4], coarser: [1, 1.5], share: 0.4}
output: {tile: 512, tiles: 400, image: jpg}
