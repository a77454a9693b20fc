# Cut-outs and airframes through a refiner. The README's refinement steps make models/refiner.
scenes:
  - path: ../scenes
    labels: ../real.gpkg
examples: ../real.gpkg
aircraft:
  - {type: airliner, class: aircraft, count: 3000}
  - {type: aircraft, source: cutout, blend: mixed, count: 600}
refiner: ../models/refiner
output:
  tiles: 600
