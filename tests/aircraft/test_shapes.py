import itertools
from random import Random

import cv2
import numpy as np
import pytest

from atss.aircraft.airframes.build import render_airframe
from atss.aircraft.airframes.livery import draw_livery
from atss.aircraft.airframes.planform import planform_named
from atss.aircraft.airframes.pose import extent_of
from atss.aircraft.catalogue import catalogue, types_named
from atss.aircraft.sources import Order
from atss.aircraft.sources.airframe import AirframeSource
from atss.pipeline.compose.sprite import make_sprite

DRAWN = {name: design for name, design in catalogue().items() if design.planform}
MAR20 = "SU-35 C-130 C-17 C-5 F-16 TU-160 E-3 B-52 P-3C B-1B E-8 TU-22 F-15 KC-135 F-22 FA-18 TU-95 KC-10 SU-34 SU-24"
FAIR1M = "Boeing737 Boeing747 Boeing777 Boeing787 C919 A220 A321 A330 A350 ARJ21 other-airplane"


def drawn(name, seed=0, span=None, pixels=200, **state):
    design = catalogue()[name]
    return render_airframe(design, design.length, span or design.span, design.length / pixels, seed, **state)


def extent(target):
    """Span and length of the mask, in metres."""
    return np.multiply(cv2.boundingRect((target.mask > 0).view(np.uint8))[2:], target.metres)


def test_planforms_need_no_stretching_to_their_published_size():
    for name, design in DRAWN.items():
        front, back, half_span = extent_of(design.planform)
        assert (back - front, 2 * half_span) == pytest.approx((design.length, design.span), rel=0.025), name


def test_combat_aircraft_and_transports_have_planforms_and_there_are_enough_of_each_kind():
    for family in ("fighter", "bomber", "transport"):
        assert set(types_named(family)) <= set(DRAWN)
    assert len(types_named("helicopter")) >= 12 and len(types_named("drone")) >= 6 and len(types_named("glider")) >= 3


def test_the_classes_of_mar20_and_fair1m_can_be_asked_for():
    assert len({next(iter(types_named(name))) for name in MAR20.split()}) == 20
    classes = [set(types_named(name)) for name in FAIR1M.split()]
    assert all(not first & second for first, second in itertools.combinations(classes, 2))
    assert classes[0] == {"737-500", "737-700", "737-800", "737-900"} and list(types_named("F/A-18")) == ["F-18"]


@pytest.mark.parametrize("name", [name for name, design in DRAWN.items() if design.swept_span])
def test_a_swing_wing_turns_back_and_the_body_keeps_its_width(name):
    design = catalogue()[name]
    spread, swept = drawn(name), drawn(name, span=design.swept_span)
    assert extent(swept) == pytest.approx((design.swept_span, design.length), rel=0.025)
    assert swept.keypoints[1, 1] > spread.keypoints[1, 1] + 20
    assert swept.mask[:60].sum() == pytest.approx(spread.mask[:60].sum(), rel=0.04)


@pytest.mark.parametrize("name", types_named("helicopter"))
def test_blades_stop_at_any_angle_inside_the_rectangle_and_keypoints_stay_on_the_airframe(name):
    design, targets = catalogue()[name], [drawn(name, seed) for seed in range(24)]
    swept_out = np.max([target.mask for target in targets], axis=0)
    assert cv2.boundingRect((swept_out > 0).view(np.uint8))[2] * design.length / 200 == pytest.approx(
        design.span, rel=0.04
    )
    always = np.min([target.mask for target in targets], axis=0)
    assert always.sum() < 0.5 * swept_out.sum()
    to_airframe = cv2.distanceTransform((always == 0).view(np.uint8), cv2.DIST_L2, 3)
    for x, y in targets[0].keypoints + np.array(always.shape[::-1]) / 2:
        assert to_airframe[int(y), int(x)] < 7  # the tail may lie between twin fins


@pytest.mark.parametrize("name", [name for name, one in DRAWN.items() if planform_named(one.planform).fold is not None])
def test_folding_narrows_an_aircraft_and_its_keypoints_follow(name):
    folded = drawn(name, folded=True)
    width = extent(folded)[0]
    assert width < 0.76 * catalogue()[name].span
    assert (folded.keypoints[3, 0] - folded.keypoints[1, 0]) * folded.metres[0] <= width + 0.2


@pytest.mark.parametrize("gsd", [0.3, 0.5, 0.8])
def test_thin_wings_and_blades_stay_in_the_mask(gsd):
    turn = np.array([[0.8, -0.6], [0.6, 0.8]])
    for seed, (name, design) in enumerate(
        (types_named("glider") | types_named("drone") | types_named("helicopter")).items()
    ):
        target = AirframeSource({0: design}).target(Order(0, design.length, design.span, gsd, seed, False, None))
        sprite = make_sprite(
            target, (99.3, 99.6), turn / gsd, (0, 0.3, 0.9), 0.3, levels=None, exposure=1, blur=0, hard=False
        )
        points = (np.argwhere(target.mask)[:, ::-1] - np.array(target.mask.shape[::-1]) / 2) * target.metres
        true_box = np.ptp(points @ turn.T, axis=0) / gsd
        assert cv2.boundingRect(sprite.mask.view(np.uint8))[2:] == pytest.approx(true_box, abs=3.5), name


def test_nine_airliners_in_ten_are_white_from_above():
    fuselages = np.array([draw_livery("livery", Random(seed)).fuselage for seed in range(1000)])
    assert (fuselages.min(axis=1) > 220).mean() > 0.9 and 0.01 < (np.ptp(fuselages, axis=1) > 40).mean() < 0.05


@pytest.mark.parametrize("paint", ["#ff0000 #0000ff", "#0000ff #ff0000"])
def test_camouflage_shows_each_of_its_colours(paint):
    design = catalogue()["C-130"].model_copy(update={"paint": (paint,)})
    target = render_airframe(design, 30, 40, 0.25, 1)
    red, _, blue = target.colour[target.mask > 0].T
    assert ((red > 150) & (blue < 30)).mean() > 0.3 and ((blue > 150) & (red < 30)).mean() > 0.3
