"""MNIST-C's corruptions as stages. A strength of 1 is the published setting, and 0 does nothing."""

from typing import Annotated, ClassVar

from pydantic import Field

from dasksub.data.distortions import distort
from dasksub.stages.base import Batch
from dasksub.stages.corruptions import Corruption, CorruptionContext


class Distortion(Corruption):
    """A corruption of images whose one parameter is its strength."""

    for_images = True
    published_as: ClassVar[str | None] = None  # if that is not its name
    draws: ClassVar[bool] = True

    strength: Annotated[float, Field(ge=0, le=10)] = 1.0

    @property
    def is_random(self) -> bool:
        return self.draws

    def apply(self, block: Batch, context: CorruptionContext) -> None:
        name, streams = self.published_as or self.name, context.streams(block.rows)
        low, high = float(context.low), float(context.high)
        block.x[:] = distort(name, block.x, streams, self.strength, low, high)


class ShotNoise(Distortion):
    """Poisson noise, with 3 / `strength` photons in a white pixel."""

    name = "shot_noise"


class ImpulseNoise(Distortion):
    """Make each value the lowest or the highest, with a chance of 17% times `strength`."""

    name = "impulse_noise"


class GlassBlur(Distortion):
    """Swap neighbouring pixels, between two blurs of 0.7 pixels times `strength`."""

    name = "glass_blur"


class MotionBlur(Distortion):
    """Smear each image sideways, over 3 pixels times `strength`."""

    name = "motion_blur"


class Shear(Distortion):
    """Slant each image by 0.4 radians times `strength`, either way."""

    name = "shear"


class Shrink(Distortion):
    """Shrink each image to 0.7 to the power of `strength`. It is MNIST-C's "scale"."""

    name = "shrink"
    published_as = "scale"
    draws = False


class Rotate(Distortion):
    """Turn each image by exactly 0.4 radians times `strength`, either way."""

    name = "rotate"


class Brightness(Distortion):
    """Add half the data's range times `strength`, and clip."""

    name = "brightness"
    draws = False


class Translate(Distortion):
    """Move each image by exactly 3 pixels times `strength` along both axes, either way."""

    name = "translate"


class Stripe(Distortion):
    """Invert the columns on both sides: a quarter of them times `strength` on each."""

    name = "stripe"
    draws = False


class Fog(Distortion):
    """Add clouds 3 times `strength` as bright as white, and dim the sum."""

    name = "fog"


class Spatter(Distortion):
    """Paint grey blots, which grow with `strength`."""

    name = "spatter"


class DottedLine(Distortion):
    """Draw a dotted line across each image; `strength` widens it."""

    name = "dotted_line"


class Zigzag(Distortion):
    """Draw a zigzag across each image; `strength` widens it."""

    name = "zigzag"


class CannyEdges(Distortion):
    """Replace each image by its edges: in part below `strength` 1, and coarser above."""

    name = "canny_edges"
    draws = False


MNIST_C = (
    *(ShotNoise, ImpulseNoise, GlassBlur, MotionBlur, Shear, Shrink, Rotate, Brightness),
    *(Translate, Stripe, Fog, Spatter, DottedLine, Zigzag, CannyEdges),
)
