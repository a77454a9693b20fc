"""Label files as each tool saves them. A writer takes a folder and {image name: boxes}, and returns what to read."""

import json

from helpers import UTM, feature_collection

SIDE = 256  # of the images


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return path


def corners(box):
    x, y, width, height = box
    return [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]


def flat(points, between=" "):
    return between.join(str(value) for point in points for value in point)


def on_map(points, east=0):
    """`east` is how many pixels that image lies from the first."""
    return [UTM["transform"] @ (x + east, y) for x, y in points]


def in_utm(*features):
    return feature_collection(*features) | {"crs": {"type": "name", "properties": {"name": UTM["crs"]}}}


def stem(name):
    return name.rpartition(".")[0]


def one_file_each(suffix, text_of):
    def write(folder, boxes):
        for name, own in boxes.items():
            put(folder / (stem(name) + suffix), text_of(name, own))
        return folder

    return write


def lines(line_of):
    return one_file_each(".txt", lambda _, boxes: "".join(line_of(box) + "\n" for box in boxes))


def yolo_row(box, index=0):
    x, y, width, height = (value / SIDE for value in box)
    return f"{index} {x + width / 2} {y + height / 2} {width} {height}"


def tags(**values):
    return "".join(f"<{tag}>{value}</{tag}>" for tag, value in values.items())


def voc_object(box, name="plane", **flags):
    x, y, width, height = box
    return tags(object=tags(name=name, **flags, bndbox=tags(xmin=x + 1, ymin=y + 1, xmax=x + width, ymax=y + height)))


def oriented_object(points, name="plane"):
    places = ("left_top", "right_top", "right_bottom", "left_bottom")
    values = {f"{axis}_{place}": value for place, point in zip(places, points, strict=True)
              for axis, value in zip("xy", point, strict=True)}  # fmt: skip
    return tags(object=tags(type="robndbox", name=name, robndbox=tags(**values), angle=0))


def voc_file(name, objects):
    return tags(annotation=tags(filename=name, size=tags(width=SIDE, height=SIDE)) + "\n".join(objects))


def fair1m_file(name, outlines, category="plane"):
    rings = ("".join(tags(point=f"{x:f},{y:f}") for x, y in [*points, points[0]]) for points in outlines)
    objects = (tags(object=tags(coordinate="pixel", possibleresult=tags(name=category), points=r)) for r in rings)
    return tags(annotation=tags(source=tags(filename=name), objects="\n".join(objects)))


def labelme_file(name, boxes):
    shapes = [{"label": "plane", "shape_type": "rectangle", "points": corners(box)[::2]} for box in boxes]
    return {"shapes": shapes, "imagePath": name, "imageWidth": SIDE, "imageHeight": SIDE}


def coco_document(records, **category):
    """`records` has the annotations of each image."""
    return {
        "images": [{"id": n, "file_name": name, "width": SIDE, "height": SIDE} for n, name in enumerate(records)],
        "annotations": [
            {"image_id": n, "category_id": 1} | one for n, own in enumerate(records.values()) for one in own
        ],
        "categories": [{"id": 1, "name": "plane"} | category],
    }


def coco_file(folder, boxes):
    return put(folder / "all.json", coco_document({n: [{"bbox": box} for box in own] for n, own in boxes.items()}))


def cvat_file(folder, boxes):
    def image(name, own):
        shapes = (f'<box label="plane" xtl="{x}" ytl="{y}" xbr="{x + w}" ybr="{y + h}"/>' for x, y, w, h in own)
        return f'<image name="{name}" width="{SIDE}" height="{SIDE}">{"".join(shapes)}</image>'

    return put(folder / "all.xml", tags(annotations="\n".join(image(*one) for one in boxes.items())))


def label_studio_file(folder, boxes):
    def result(box):
        value = dict(zip(("x", "y", "width", "height"), (100 * one / SIDE for one in box), strict=True))
        size = {"original_width": SIDE, "original_height": SIDE}
        return {"type": "rectanglelabels", "value": value | {"rectanglelabels": ["plane"]}} | size

    tasks = [
        {"data": {"image": f"/data/upload/7/0badcafe-{name}"}, "annotations": [{"result": list(map(result, own))}]}
        for name, own in boxes.items()
    ]
    return put(folder / "all.json", tasks)


def table(header, cells_of):
    def write(folder, boxes):
        rows = [f"{name},plane,{cells_of(box)}" for name, own in boxes.items() for box in own]
        return put(folder / "all.csv", "\n".join([f"image_id,class,{header}", *rows, ""]))

    return write


def xview_feature(name, box, kind=13):
    properties = {"image_id": name, "type_id": kind, "bounds_imcoords": flat(corners(box)[::2], ",")}
    return "Point", [0, 0], properties


def xview_file(folder, boxes):
    features = (xview_feature(name, box) for name, own in boxes.items() for box in own)
    return put(folder / "all.geojson", feature_collection(*features))


def geojson_file(folder, boxes):
    """For images that lie side by side, from west to east."""
    rings = (on_map(corners(box), SIDE * index) for index, own in enumerate(boxes.values()) for box in own)
    return put(folder / "all.geojson", in_utm(*(("Polygon", [[*ring, ring[0]]], {"class": "plane"}) for ring in rings)))


WRITERS = {
    "COCO": coco_file,
    "CSV": table("xmin,ymin,xmax,ymax", lambda box: flat(corners(box)[::2], ",")),
    "CSV of polygons": table("geometry", lambda box: f'"{[*corners(box), corners(box)[0]]}"'),
    "CVAT": cvat_file,
    "DOTA": lines(lambda box: f"{flat(corners(box))} plane 0"),
    "FAIR1M": one_file_each(".xml", lambda name, boxes: fair1m_file(name, map(corners, boxes))),
    "GeoJSON": geojson_file,
    "Label Studio": label_studio_file,
    "LabelMe": one_file_each(".json", labelme_file),
    "NWPU VHR-10": lines(lambda box: "({},{}),({},{}),1".format(*corners(box)[0], *corners(box)[2])),
    "Oriented VOC": one_file_each(".xml", lambda n, boxes: voc_file(n, (oriented_object(corners(b)) for b in boxes))),
    "Pascal VOC": one_file_each(".xml", lambda name, boxes: voc_file(name, map(voc_object, boxes))),
    "UCAS-AOD": lines(lambda box: flat([*corners(box), [0], box], "\t")),
    "xView": xview_file,
    "YOLO": lines(yolo_row),
}
