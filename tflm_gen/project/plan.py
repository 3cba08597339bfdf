"""A checked spec with its models ready to deploy."""

from dataclasses import dataclass
from functools import cached_property

from tflm_gen.backends.deployment import Deployment
from tflm_gen.passes.repair import Repaired
from tflm_gen.pipeline.device import Device
from tflm_gen.pipeline.pipeline import Pipeline
from tflm_gen.pipeline.spec import Spec
from tflm_gen.pipeline.stage import Models
from tflm_gen.project.budget import Budget


@dataclass(frozen=True)
class PlannedModel(Repaired):
    name: str
    """Its component and its prefix in C, such as `wand_model`."""
    deployment: Deployment


@dataclass(frozen=True, eq=False)
class Plan:
    spec: Spec
    model: PlannedModel
    encoder: PlannedModel | None
    budget: Budget

    @cached_property
    def pipeline(self) -> Pipeline:
        """The spec's pipeline. Only a spec with a sensor has one."""
        encoder = self.encoder.graph if self.encoder else None
        exponents = self.model.deployment.input_exponents
        return Pipeline(self.spec, Models(self.model.graph, encoder, input_exponents=exponents))

    @property
    def devices(self) -> list[Device]:
        return self.pipeline.devices if self.spec.sensor else []

    @property
    def models(self) -> list[PlannedModel]:
        """The model and any encoder, in the order of `budget.placements`."""
        return [self.model, self.encoder] if self.encoder else [self.model]

    @property
    def deployments(self) -> list[Deployment]:
        return [model.deployment for model in self.models]

    @property
    def notes(self) -> list[str]:
        notes = [note for model in self.models for note in model.deployment.notes]
        return notes + list(filter(None, [self.spec.platform.chip_notes.get(self.spec.chip.name)]))
