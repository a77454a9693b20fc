# Ten real labels plus airframes: the headline row of docs/benchmarks.md, on the data described there.
scenes:
  - path: ../../shared/data/airbus/empty.json
examples: ../../shared/data/airbus/few10-a.json
aircraft:
  - {type: airliner, class: aircraft, count: 6000}
output:
  tile: 512
  tiles: 600
