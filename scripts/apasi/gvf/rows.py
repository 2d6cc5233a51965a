"""GVF's examples as the sequences that its loss scores."""

from apasi.engine.vision import Vision
from apasi.gvf.scored import claims_of
from apasi.records.files import Record
from apasi.records.photos import Photo
from apasi.train.sequences import Scored, Sequences


class Examples(Sequences):
    def __init__(self, vision: Vision, records: list[Record], photos: list[Photo]) -> None:
        answers = [vision.model.answer_ids(r["answer"], finished=True) for r in records]
        super().__init__(vision, records, photos, "photo", answers)

    def others(self, number: int) -> list[Scored]:
        claims = claims_of(self.model, self.records[number])
        return [value for claim in claims for value in claim.values]
