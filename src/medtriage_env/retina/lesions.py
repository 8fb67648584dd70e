"""The three diseases, each as a varying mix of changes to a healthy retina. Sizes are in µm."""

import numpy as np

from medtriage_env.core.dice import Dice, Weighted
from medtriage_env.retina.curves import Curve, bell, dome, ramp, ripple, smooth, spread
from medtriage_env.retina.layers import INNER, PHOTORECEPTORS, Cysts, Layer, Retina, Spot

# Lesions keep this far from the ends of the scan, where the signal fades.
EDGE = 350.0
# A cyst shorter than this would be lost in the speckle, so none is made.
SMALLEST_CYST = 40.0
_MEMBRANES = Weighted({"fibrovascular": 4, "serous": 2, "classic": 3, "scar": 2}.items())


def add_drusen(dice: Dice, retina: Retina) -> None:
    """Dry macular degeneration: bumps under the RPE, single, scattered or confluent."""
    centre = _near_fovea(dice, retina, 700 if dice.roll() < 0.8 else 2000)
    reach = spread(dice, 300, 2200)
    tallest = spread(dice, 30, 135)
    retina.has_drusen = True
    mound = _druse(dice, retina, centre, tallest)
    for _ in range(round(spread(dice, 1, 15)) - 1):
        place = centre + reach * dice.between(-1, 1)
        mound = np.maximum(mound, _druse(dice, retina, place, spread(dice, 22, tallest)))
    if dice.roll() < 0.35:
        mound = np.maximum(mound, _confluent(dice, retina, centre, min(reach, 1500), tallest))
    before = retina.height()
    _raise_rpe(dice, retina, mound)
    _age_outer_retina(dice, retina, ramp(smooth(retina.x, mound, 350), 10))
    retina.drape(before, dice.between(250, 600))
    if dice.roll() < 0.2:
        peak = float(retina.x[mound.argmax()])
        _scatter_foci(dice, retina, peak, 150, dice.whole(1, 3), (Layer.OUTER_NUCLEAR,))


def add_edema(dice: Dice, retina: Retina) -> None:
    """Diabetic edema: a swollen retina with cysts and exudates, over a flat RPE."""
    x = retina.x
    central = dice.roll() < 0.55
    centre = _near_fovea(dice, retina, 220 if central else 1500)
    rise = 25 + 520 * dice.roll() ** 1.9
    radius = spread(dice, 350, 1100) + 2 * rise
    swelling = rise * bell(x, centre, radius, dice.between(1.4, 2.4))
    if dice.roll() < 0.35:
        second = bell(x, _near_fovea(dice, retina, 2100), dice.between(400, 1100))
        swelling += dice.between(0.25, 0.7) * min(rise, 300) * second
    if dice.roll() < 0.4:
        # The fovea stays tethered, so that the swelling rises on either side of it.
        swelling *= 1 - dice.between(0.3, 0.8) * bell(x, 0, dice.between(200, 450))

    exudates_only = 70 < rise < 260 and dice.roll() < 0.18
    _swell(dice, retina, swelling)
    if not exudates_only:
        _add_cysts(dice, retina, swelling, large=dice.roll() < (0.85 if central else 0.45))
    if rise > 90 and dice.roll() < 0.3:
        height = dice.between(55, 70 + rise / 2.2)
        pool = height * dome(x, dice.between(-120, 120), height + dice.between(200, 550), 1.3)
        retina.thickness[Layer.FLUID_SPACE] = pool
        retina.fade(PHOTORECEPTORS, dice.between(75, 115), 0.8 * ramp(pool, 30))
    if exudates_only or dice.roll() < 0.5:
        layers = (Layer.INNER_NUCLEAR, Layer.OUTER_PLEXIFORM, *[Layer.OUTER_NUCLEAR] * 2)
        for _ in range(dice.whole(2, 4) if exudates_only else dice.whole(1, 2)):
            place = centre + radius * dice.between(-1.1, 1.1)
            count = round(spread(dice, 5 if exudates_only else 2, 14))
            _scatter_foci(dice, retina, place, dice.between(120, 550), count, layers)
    damage = dice.between(0, 0.9) * ramp(swelling, 220) * (1 + 0.4 * ripple(dice, x, 160))
    retina.fade(PHOTORECEPTORS, 75, damage)
    retina.shade(Layer.LIMITING_MEMBRANE, 1 - dice.between(0.05, 0.4) * ramp(swelling, 350))


def add_neovascular(dice: Dice, retina: Retina) -> None:
    """Wet macular degeneration: new vessels under or over the RPE, and what they leak."""
    x = retina.x
    centre = _near_fovea(dice, retina, 850)
    radius = dice.between(400, 1400) * dice.between(1, 1.7)
    kind = _MEMBRANES.draw(dice)

    if kind == "serous":
        radius = min(radius, dice.between(450, 1300))
        detachment = dice.between(150, 260 + radius / 4) * _lump(dice, x, centre, radius, 0.12, 0.7)
    else:
        height = spread(dice, 65, 270) if kind == "fibrovascular" else spread(dice, 35, 110)
        detachment = height * _lump(dice, x, centre, radius, dice.between(0.25, 0.7))
    if dice.roll() < 0.45:
        beside = centre + radius * dice.between(-1, 1)
        detachment = np.maximum(detachment, _confluent(dice, retina, beside, radius, 80))
        retina.has_drusen = True
    detachment *= _inside(retina)

    material = np.zeros_like(x)
    if kind in ("classic", "scar") or dice.roll() < 0.4:
        height = spread(dice, 65, 270) if kind in ("classic", "scar") else spread(dice, 50, 130)
        place = centre + radius * dice.between(-0.4, 0.4)
        width = max(300, radius * dice.between(0.5, 1.05))
        material = height * _lump(dice, x, place, width, dice.between(0.1, 0.45)) * _inside(retina)

    before = retina.height()
    _raise_rpe(dice, retina, detachment)
    retina.thickness[Layer.MATERIAL_SPACE] = material
    _fill_membrane(dice, retina, kind)

    mound = detachment + material
    dry = material.max() == 0 and mound.max() < 190
    cystic = dice.roll() < 0.42
    if dice.roll() < (0.3 if kind == "scar" else 0.6) or (dry and not cystic):
        _pool_fluid(dice, retina, mound, centre, radius)
    _age_outer_retina(dice, retina, bell(x, centre, radius * 1.5, 4))
    retina.drape(before, dice.between(180, 380))
    swelling = spread(dice, 50, 260) if cystic else dice.between(0, 45)
    place = float(x[mound.argmax()]) + radius * dice.between(-0.6, 0.6)
    edema = swelling * bell(x, place, swelling + dice.between(400, 1000))
    _swell(dice, retina, edema)
    if cystic:
        _add_cysts(dice, retina, edema, large=dice.roll() < 0.4)
    if dice.roll() < 0.3:
        layers = (Layer.OUTER_PLEXIFORM, Layer.OUTER_NUCLEAR)
        _scatter_foci(dice, retina, centre, radius, dice.whole(2, 9), layers)


def add_membrane(dice: Dice, retina: Retina) -> None:
    """An epiretinal membrane, common in older eyes: a bright, puckered surface and a flat pit."""
    x = retina.x
    extent = bell(x, dice.between(-1500, 1500), dice.between(1200, 3000), 4)
    surface = retina.height()
    hollow = np.maximum(smooth(x, surface, 600) - surface, 0) * dice.between(0, 1.1)
    retina.thickness[INNER] += hollow * extent / 4
    pucker = dice.between(3, 22) * (1 + ripple(dice, x, dice.between(90, 220)))
    retina.thickness[Layer.GANGLION] += extent * pucker
    retina.fade(Layer.NERVE_FIBER, 195, extent * ramp(ripple(dice, x, 450) + 0.4, 0.7))


def _inside(retina: Retina) -> Curve:
    """1 over the scan, falling to 0 near its ends."""
    x = retina.x
    return ramp(np.minimum(x - x[0], x[-1] - x) - EDGE / 2, EDGE)


def _near_fovea(dice: Dice, retina: Retina, reach: float) -> float:
    first, last = retina.x[0] + 2 * EDGE, retina.x[-1] - 2 * EDGE
    return float(dice.between(max(first, -reach), min(last, reach)))


def _druse(dice: Dice, retina: Retina, place: float, height: float) -> Curve:
    radius = 45 + height * dice.between(1.0, 3.6)
    return height * dome(retina.x, place, radius, dice.between(0.8, 1.9)) * _inside(retina)


def _confluent(dice: Dice, retina: Retina, place: float, radius: float, tallest: float) -> Curve:
    """Drusen that have run together into a low, wavy ridge."""
    waves = np.maximum(0.5 + 0.6 * ripple(dice, retina.x, dice.between(90, 210)), 0)
    return (
        dice.between(25, 15 + tallest / 2) * waves * dome(retina.x, place, radius) * _inside(retina)
    )


def _lump(
    dice: Dice, x: Curve, centre: float, radius: float, roughness: float, power: float = 1.0
) -> Curve:
    """A lopsided, lobed mound whose peak is 1."""
    lobes = ripple(dice, x, radius * dice.between(0.3, 0.7)) + 0.25 * ripple(dice, x, 120)
    shape = dome(x, centre, radius, power * dice.between(0.65, 1.4)) * (1 + roughness * lobes)
    peaked: Curve = shape / max(shape.max(), 1e-9)
    return peaked


def _raise_rpe(dice: Dice, retina: Retina, mound: Curve) -> None:
    x = retina.x
    retina.thickness[Layer.SUB_RPE_SPACE] = mound
    lifted = ramp(mound, 45)
    # Photoreceptors thin and dim on top of a bump, and Bruch's membrane shows as a faint line.
    retina.thickness[PHOTORECEPTORS] *= 1 - dice.between(0.2, 0.6) * lifted
    retina.fade(PHOTORECEPTORS, 85, dice.between(0.2, 0.9) * lifted)
    retina.fade(Layer.BRUCH, dice.between(85, 140), lifted)
    retina.grey[Layer.SUB_RPE_SPACE] *= 1 + 0.15 * ripple(dice, x, 250)
    retina.thickness[Layer.RPE] *= 1 + dice.between(0.1, 0.4) * lifted * ripple(dice, x, 80)


def _age_outer_retina(dice: Dice, retina: Retina, extent: Curve) -> None:
    """Around degeneration the outer bands are mottled, and light leaks through in streaks."""
    x = retina.x
    wear = dice.between(0.1, 1.0) * extent
    retina.fade(Layer.ELLIPSOID, 85, wear * (0.5 + 0.5 * ripple(dice, x, 130)))
    retina.fade(Layer.INTERDIGITATION, 105, wear)
    retina.thickness[Layer.OUTER_SEGMENTS] *= 1 + 0.7 * wear * ripple(dice, x, 110)
    leak = wear * ripple(dice, x, 70)
    retina.grey[Layer.RPE] *= 1 - 0.22 * leak
    retina.shade(Layer.CHOROID, 1 + 0.28 * leak)


def _fill_membrane(dice: Dice, retina: Retina, kind: str) -> None:
    """Set what a neovascular lesion is made of, and the light that gets through it."""
    x = retina.x
    material = retina.thickness[Layer.MATERIAL_SPACE]
    detachment = retina.thickness[Layer.SUB_RPE_SPACE]
    if kind == "serous":
        retina.fade(Layer.SUB_RPE_SPACE, dice.between(25, 85), ramp(detachment, 120))
        retina.shade(Layer.BRUCH, 1 - dice.between(0.1, 0.5) * ramp(detachment, 200))
    if kind == "scar":
        retina.grey[Layer.MATERIAL_SPACE] = dice.between(135, 195)
        retina.thickness[Layer.OUTER_NUCLEAR] *= 1 - dice.between(0, 0.7) * ramp(material, 60)
    covered = ramp(material, 60)
    retina.grey[Layer.MATERIAL_SPACE] *= 1 + 0.18 * ripple(dice, x, 300)
    retina.fade(Layer.RPE, dice.between(95, 140), dice.between(0.3, 1.0) * covered)
    involved = ramp(smooth(x, material + detachment, 150), 50)
    retina.fade(PHOTORECEPTORS, dice.between(65, 100), dice.between(0.6, 1.0) * involved)
    retina.fade(INNER, 88, dice.between(0, 0.6) * involved)
    retina.shade(Layer.RPE, 1 - dice.between(0, 0.3) * ramp(material, 200))
    retina.shade(Layer.SUB_RPE_SPACE, 1 + 0.2 * involved * ripple(dice, x, 90))
    if dice.roll() < 0.3:
        atrophy = bell(x, dice.between(-1500, 1500), dice.between(300, 1000), 4)
        retina.fade(PHOTORECEPTORS, 75, atrophy)
        retina.thickness[PHOTORECEPTORS] *= 1 - 0.6 * atrophy
        retina.shade(Layer.CHOROID, 1 + atrophy * (0.45 + 0.25 * ripple(dice, x, 70)))


def _pool_fluid(dice: Dice, retina: Retina, mound: Curve, centre: float, radius: float) -> None:
    """Subretinal fluid gathers where the retina tents away from a mound's flanks."""
    x = retina.x
    pool = np.zeros_like(x)
    sides = dice.pick(((-1,), (1,), (-1, 1)))
    for side in sides:
        place = centre + side * radius * dice.between(0.55, 1.1)
        place = min(max(place, x[0] + 2 * EDGE), x[-1] - 2 * EDGE)
        depth = spread(dice, 42, 180)
        level = depth + mound[np.searchsorted(x, place)]
        tent = level * dome(x, place, level + dice.between(450, 1200), 1.4)
        pool = np.maximum(pool, tent - mound)
    pool = smooth(x, pool, 25) * _inside(retina)
    retina.thickness[Layer.FLUID_SPACE] = pool
    detached = ramp(pool, 30)
    retina.fade(PHOTORECEPTORS, dice.between(85, 125), 0.75 * detached)
    retina.thickness[Layer.INTERDIGITATION] *= 1 + 0.8 * detached * ripple(dice, x, 80)


def _swell(dice: Dice, retina: Retina, swelling: Curve) -> None:
    inner = dice.between(0.12, 0.4)
    retina.thickness[Layer.INNER_NUCLEAR] += inner * swelling
    retina.thickness[Layer.OUTER_NUCLEAR] += (0.84 - inner) * swelling
    retina.thickness[Layer.OUTER_PLEXIFORM] += 0.08 * swelling
    retina.thickness[Layer.INNER_PLEXIFORM] += 0.08 * swelling
    shift = 9 * ramp(swelling, 120) * ripple(dice, retina.x, 130)
    retina.thickness[Layer.INNER_NUCLEAR] += shift
    retina.thickness[Layer.OUTER_NUCLEAR] -= shift
    # Swollen tissue loses its banding, and the walls between cysts scatter more light.
    nuclear = slice(Layer.INNER_NUCLEAR, Layer.LIMITING_MEMBRANE)
    retina.fade(nuclear, dice.between(60, 86), dice.between(0.3, 0.85) * ramp(swelling, 90))


def _add_cysts(dice: Dice, retina: Retina, swelling: Curve, large: bool) -> None:
    """Small cysts in the inner nuclear layer, wide ones in the outer, and a few through both."""
    x = retina.x
    strength = swelling / swelling.max() * _inside(retina)
    peak = float(x[strength.argmax()])
    wet = x[strength > dice.between(0.2, 0.65) * strength.max()]
    first, last = float(wet[0]), float(wet[-1])
    inner, outer = Layer.INNER_NUCLEAR, Layer.OUTER_NUCLEAR
    if not large or dice.roll() < 0.7:
        _cyst_row(dice, retina, (inner, inner), (first, last), (62, 160), dice.between(0.4, 0.9))
    if dice.roll() < 0.15 + swelling.max() / 220:
        span = (first + (peak - first) * dice.between(0, 0.5), last)
        widths = (80 + swelling.max() / 5, 250 + swelling.max())
        _cyst_row(dice, retina, (outer, outer), span, widths, dice.between(0.65, 1.2))
    if large or not retina.cysts:
        half = dice.between(70, 200) + float(swelling.max()) * dice.between(0.2, 1.0)
        widths = (min(half, 130), min(2 * half, 520))
        _cyst_row(dice, retina, (inner, outer), (peak - half, peak + half), widths, 1.0)


def _cyst_row(
    dice: Dice,
    retina: Retina,
    layers: tuple[Layer, Layer],
    span: tuple[float, float],
    widths: tuple[float, float],
    density: float,
) -> None:
    x = retina.x
    room = retina.thickness[layers[0] : layers[1] + 1].sum(axis=0)
    middle, half = np.zeros_like(x), np.zeros_like(x)
    left = max(span[0], x[0] + EDGE)
    while left < min(span[1] - widths[0] / 2, x[-1] - EDGE - widths[0]):
        width = min(spread(dice, *widths), x[-1] - EDGE - left)
        start, stop = np.searchsorted(x, (left, left + width))
        space = float(room[(start + stop) // 2])
        share = min(dice.between(0.65, 1.0), width * dice.between(0.8, 1.9) / space)
        if dice.roll() < density and share * space >= SMALLEST_CYST:
            outline = dome(x[start:stop], left + width / 2, width / 2, dice.between(0.3, 0.55))
            half[start:stop] = share / 2 * outline
            middle[start:stop] = 0.5 + (1 - share) * dice.between(-0.5, 0.3)
        left += width + spread(dice, 5, 40)
    if half.any():
        retina.cysts.append(Cysts(*layers, middle - half, middle + half, dice.between(10, 34)))


def _scatter_foci(
    dice: Dice, retina: Retina, centre: float, reach: float, count: int, layers: tuple[Layer, ...]
) -> None:
    """Exudates, or pigment that has migrated: bright dots, of which the large cast shadows."""
    x = retina.x
    largest = dice.between(20, 30 + 2.5 * count)
    for _ in range(count):
        place = min(max(centre + reach * dice.between(-1, 1), x[0] + EDGE), x[-1] - EDGE)
        radius = spread(dice, 17, largest)
        depth, grey = dice.between(0.05, 0.7), dice.between(165, 235)
        retina.foci.append(Spot(place, dice.pick(layers), depth, radius, grey))
        if radius > 24:
            darkness = min(0.55, radius / 90)
            retina.shade(Layer.LIMITING_MEMBRANE, 1 - darkness * bell(x, place, radius, 3))
