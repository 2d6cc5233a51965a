"""The `detect` stage: how sure a detector is of each object in each photo that is scored."""

from collections.abc import Iterator
from pathlib import Path

import torch
import transformers
from PIL import Image
from safetensors import SafetensorError

from apasi.engine.device import best_device, check_device
from apasi.errors import UserError
from apasi.progress import Progress
from apasi.records.detections import classes_of
from apasi.records.files import Record
from apasi.records.journal import resumed
from apasi.records.photos import read_photos
from apasi.records.spec import Spec

# Of a photo's long side to its short one. A processor would scale a thinner one to nothing.
MOST_ASPECT = 16


class Detector:
    def __init__(self, folder: Path) -> None:
        check_device("fp32")
        transformers.logging.disable_progress_bar()
        torch.backends.cudnn.allow_tf32 = False  # so that a GPU gives a CPU's labels
        try:
            self.processor = transformers.AutoImageProcessor.from_pretrained(
                folder, trust_remote_code=False
            )
            self.network, loading = transformers.AutoModelForObjectDetection.from_pretrained(
                folder,
                dtype=torch.float32,
                device_map=best_device(),
                use_safetensors=True,
                trust_remote_code=False,
                output_loading_info=True,
            )
            if missing := loading["missing_keys"]:
                raise ValueError(f"it has no weights for {min(missing)}.")
        except (ImportError, OSError, SafetensorError, ValueError) as error:
            raise UserError(
                f"Cannot load the detector in {folder.resolve()}: {error}\n"
                "Set `detector.model` to one that AutoModelForObjectDetection loads."
            ) from error
        self.classes = classes_of(self.network.config.id2label)

    @torch.inference_mode()
    def confidences(self, image: Image.Image) -> dict[str, float]:
        """For every class, that of its likeliest box. One photo at a time: padding changes them."""
        if min(image.size) < (side := max(image.size) // MOST_ASPECT):
            image = image.crop((0, 0, max(image.width, side), max(image.height, side)))
        inputs = self.processor(image, return_tensors="pt", input_data_format="channels_first")
        outputs = self.network(**inputs.to(self.network.device))
        [boxes] = self.processor.post_process_object_detection(outputs, threshold=0)
        found = dict.fromkeys(self.classes.values(), 0.0)
        for label, score in zip(boxes["labels"].tolist(), boxes["scores"].tolist(), strict=True):
            if name := self.classes.get(label):
                found[name] = max(found[name], round(score, 4))
        return found


def detect_objects(spec: Spec, shard: int, shards: int) -> list[Record]:
    """The threshold is applied in scoring, so another costs no job of a model."""
    photos = read_photos(spec.path("photos"))[shard::shards]

    def detected(missing: list[int]) -> Iterator[tuple[int, dict[str, float]]]:
        detector = Detector(spec.path("model"))
        for index, place in enumerate(Progress("detect", len(missing), "photo").over(missing)):
            yield index, detector.confidences(photos[place].open())

    found = resumed(spec.work, [photo.id for photo in photos], detected)
    return [{"id": photo.id, "objects": one} for photo, one in zip(photos, found, strict=True)]
