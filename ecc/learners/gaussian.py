"""The Gaussian plug-in classifiers, and Fisher's discriminant."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from ecc.cost import paper
from ecc.errors import NotApplicable, require
from ecc.learners.base import Context, Rows, class_sums
from ecc.learners.space import Problem, Space
from ecc.learners.traits import Traits
from ecc.stages import Affine, Chain, SparseAffine, Stage, SumSquares
from ecc.stages.centring import centring
from ecc.stages.hardware import free_bytes, linear

SHRINKAGES = (1e-4, 1e-3, 0.003, 0.01, 0.03, 0.06, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97)
SINGULAR = 1e-10  # variances below this share of the largest are rounding
CHOOSING_ROWS = 15_000  # the most rows on which the shrinkage is chosen
FOLDS = 3
HIDES_ROUNDING = 1e-3  # from this shrinkage up, covariances may be summed in float32
ALLOWS_CHOLESKY = 1e-4  # from this shrinkage up, a covariance is far enough from singular to be factored
BLOCK_ROWS = 2048
BYTES_AN_ENTRY = 48  # of a covariance, since about six float64 matrices of its size are held at once


def _space(problem: Problem) -> Space:
    return Space(sketched=True, weights=True, features=True, promise=0.7 if problem.signal else 0.1)


@dataclass(frozen=True)
class _Gaussian:
    """Covariances become (1 − shrinkage) Σ + shrinkage · v I, where v is the mean variance within classes.

    "auto" chooses the shrinkage by three-fold cross-validation on the training rows.
    """

    traits = Traits(space=_space)
    shrinkage: float | str = "auto"

    def __post_init__(self) -> None:
        valid = self.shrinkage == "auto" or (not isinstance(self.shrinkage, str) and 0 <= self.shrinkage <= 1)
        require(valid, f"model.shrinkage={self.shrinkage} must be auto or a number from 0 to 1.")

    def _moments(self, train: Rows, context: Context, pooled: bool) -> tuple["Moments", float]:
        if self.shrinkage == "auto":
            shrinkage = context.shared(train, ("shrinkage", pooled), lambda: _choose_shrinkage(train, pooled))
        else:
            shrinkage = float(self.shrinkage)
        context.note(shrinkage=shrinkage)
        return moments(train.x, train.y, train.classes, pooled, exact=shrinkage < HIDES_ROUNDING), shrinkage


@dataclass(frozen=True)
class LDC(_Gaussian):
    """Gaussian classes that share one covariance."""

    def fit(self, train: Rows, context: Context) -> Stage:
        fitted, shrinkage = self._moments(train, context, pooled=True)
        whitener = _whiteners(fitted.shrunk(shrinkage), shrinkage, drop_singular=True)[0][0]
        centre = fitted.priors @ fitted.means
        white = (fitted.means - centre) @ whitener.T
        weight = white @ whitener
        context.note(flops_paper=paper.linear(train.features, train.classes))
        return Affine(weight, fitted.priors.log() - white.square().sum(dim=1) / 2 - weight @ centre)


@dataclass(frozen=True)
class QDC(_Gaussian):
    """Gaussian classes, each with its own covariance. `one_vs_rest` is the paper's form, at twice the cost."""

    one_vs_rest: bool = False

    def fit(self, train: Rows, context: Context) -> Stage:
        fitted, shrinkage = self._moments(train, context, pooled=False)
        if self.one_vs_rest:
            fitted = fitted.with_rests()
        whiteners, log_determinants = _whiteners(fitted.shrunk(shrinkage), shrinkage, drop_singular=False)
        whiteners = whiteners * 0.5**0.5
        stages: list[Stage] = [
            Affine(whiteners.flatten(0, 1), -(whiteners @ fitted.means[:, :, None]).flatten()),
            SumSquares(fitted.priors.log() - log_determinants / 2, train.features),
        ]
        if self.one_vs_rest:
            identity = torch.eye(train.classes, device=train.x.device)
            stages.append(SparseAffine.of(torch.cat([identity, -identity], dim=1), None))
        context.note(flops_paper=paper.quadratic(train.features, train.classes))
        return Chain(stages)


@dataclass(frozen=True)
class Fisher:
    """Fisher's discriminant of each class against the rest, as least squares on one-hot targets."""

    traits = Traits(name="fisherc", space=lambda problem: Space(sketched=True, weights=True, promise=0.05))

    def fit(self, train: Rows, context: Context) -> Stage:
        fitted = moments(train.x, train.y, train.classes, pooled=True, exact=True)
        centre = fitted.priors @ fitted.means
        between = (fitted.means - centre) * fitted.priors[:, None]
        total = fitted.covariances + between.T @ (fitted.means - centre)
        whitener = _whiteners(total, 0, drop_singular=True)[0][0]
        weight = between @ whitener.T @ whitener
        context.note(flops_paper=paper.linear(train.features, train.classes))
        return Affine(weight, fitted.priors - weight @ centre)


@dataclass(frozen=True)
class Moments:
    priors: Tensor
    means: Tensor
    covariances: Tensor  # one for each class, or one for all
    variance: Tensor  # the mean within classes

    def shrunk(self, shrinkage: float) -> Tensor:
        covariances = self.covariances * (1 - shrinkage)
        covariances.diagonal(dim1=1, dim2=2).add_(shrinkage * self.variance)
        return covariances

    def with_rests(self) -> "Moments":
        """Returns the moments of the classes, followed by those of each class's complement."""
        centre = self.priors @ self.means
        offsets = self.means - centre
        priors = self.priors[:, None]
        squares = priors[:, :, None] * (self.covariances + offsets[:, :, None] * offsets[:, None])
        rest = -priors * offsets / (1 - priors)  # the offset of each complement's mean
        covariances = (squares.sum(dim=0) - squares) / (1 - priors[:, :, None]) - rest[:, :, None] * rest[:, None]
        return Moments(
            priors=torch.cat([self.priors, 1 - self.priors]),
            means=torch.cat([self.means, rest + centre]),
            covariances=torch.cat([self.covariances, covariances]),
            variance=self.variance,
        )


def scatter(x: Tensor, centre: Tensor, exact: bool, y: Tensor | None = None) -> Tensor:
    """Returns Σ (x − centre)(x − centre)ᵀ, or that about `centre[y]`. Unless `exact`, its products are in float32."""
    dtype = torch.float64 if exact else torch.float32
    centre = centre.to(dtype)
    total = x.new_zeros(x.shape[1], x.shape[1], dtype=torch.float64)
    for start in range(0, len(x), BLOCK_ROWS):
        block = slice(start, start + BLOCK_ROWS)
        rows = x[block].to(dtype) - (centre if y is None else centre.index_select(0, y[block]))
        total += rows.T @ rows
    return total


def check_room_for_covariances(x: Tensor, count: int) -> None:
    d = x.shape[1]
    needed = BYTES_AN_ENTRY * d * d * count
    if needed > free_bytes(x.device):
        raise NotApplicable(f"Covariances of {d:,} features need {needed / 2**30:.0f} GB. Use features=pca first.")


def moments(x: Tensor, y: Tensor, classes: int, pooled: bool, exact: bool) -> Moments:
    """Estimates the classes' priors, means and covariances. With `pooled`, they share one covariance."""
    check_room_for_covariances(x, 1 if pooled else classes)
    counts = torch.bincount(y, minlength=classes).double()
    means = class_sums(x.double() if exact and x.numel() < 2**24 else x, y, classes) / counts.clamp_min(1)[:, None]
    if pooled:
        covariances = scatter(x, means, exact, y)[None] / len(x)
    else:
        groups = y.argsort(stable=True).split(counts.long().tolist())
        scatters = torch.stack([scatter(x.index_select(0, rows), mean, exact) for rows, mean in zip(groups, means)])
        covariances = scatters.div_(counts.clamp_min(1)[:, None, None])
    variances = covariances.diagonal(dim1=1, dim2=2).mean(dim=1)
    variance = variances[0] if pooled else variances @ counts / len(x)
    # With no spread inside any class, that between the classes sets the scale.
    floor = (means.var(dim=0, correction=0).mean() * 1e-6).clamp_min(1e-20)
    return Moments(counts / len(x), means, covariances, torch.maximum(variance, floor))


def _whiteners(covariances: Tensor, shrinkage: float, drop_singular: bool) -> tuple[Tensor, Tensor]:
    """Returns W with WᵀW = Σ⁻¹, and log det Σ. Directions without variance are dropped, or given a tiny one."""
    if shrinkage >= ALLOWS_CHOLESKY:
        factor, failed = torch.linalg.cholesky_ex(covariances)
        if not failed.any():
            identity = torch.eye(factor.shape[1], dtype=factor.dtype, device=factor.device)
            inverse = torch.linalg.solve_triangular(factor, identity, upper=False)
            return inverse, 2 * factor.diagonal(dim1=1, dim2=2).log().sum(dim=1)
    # On correlations, so that a column in small units is not mistaken for rounding.
    spread = covariances.diagonal(dim1=1, dim2=2).mean(dim=0).sqrt()
    spread = torch.where(spread > 1e-7 * spread.max(), spread, spread.max().clamp_min(1))
    values, vectors = torch.linalg.eigh(covariances / spread / spread[:, None])
    floor = SINGULAR * values.max().clamp_min(1)
    gains = values.clamp_min(floor).rsqrt()
    if drop_singular:
        gains = gains.masked_fill(values <= floor, 0)
    return vectors.mT * gains[:, :, None] / spread, values.clamp_min(floor).log().sum(dim=1)


def _choose_shrinkage(train: Rows, pooled: bool) -> float:
    """Returns the one of `SHRINKAGES` that errs least in cross-validation on the training rows."""
    order = train.y.argsort(stable=True)[:: math.ceil(len(train) / CHOOSING_ROWS)]
    x = centring(train.x)(train.x[order])
    y = train.y[order]
    candidates = torch.tensor(SHRINKAGES, device=x.device)[:, None]
    errors = torch.zeros(len(SHRINKAGES), device=x.device)
    for fold in range(min(FOLDS, len(x))):
        held = torch.arange(len(x), device=x.device) % FOLDS == fold
        fitted = moments(x[~held], y[~held], train.classes, pooled, exact=False)
        errors += (_answers(fitted, x[held], candidates, pooled) != y[held][:, None]).sum(dim=0)
    # Counts are noisy, so each is averaged with its neighbours'. Of equals, the middle one is safest.
    padded = torch.cat([errors[:1], errors, errors[-1:]])
    smooth = padded[:-2] + 2 * errors + padded[2:]
    best = (smooth == smooth.min()).nonzero()[:, 0].tolist()
    return SHRINKAGES[best[len(best) // 2]]


def _answers(fitted: Moments, rows: Tensor, shrinkages: Tensor, pooled: bool) -> Tensor:
    """Classifies the rows at each of a column of `shrinkages`, and returns the labels as rows × shrinkages."""
    # One eigendecomposition serves them all, since shrinking moves only the eigenvalues.
    eigenvalues, axes = (part.float() for part in torch.linalg.eigh(fitted.covariances))
    rotated = linear(rows, axes[0].T)
    scores = []
    for k, (mean, prior) in enumerate(zip(fitted.means.float(), fitted.priors.float())):
        covariance = 0 if pooled else k
        if covariance > 0:
            rotated = linear(rows, axes[covariance].T)
        variances = (1 - shrinkages) * eigenvalues[covariance].clamp_min(0) + shrinkages * fitted.variance.float()
        distances = linear((rotated - mean @ axes[covariance]).square(), 1 / variances)
        scores.append(prior.log() - (distances + variances.log().sum(dim=1)) / 2)
    return torch.stack(scores, dim=2).argmax(dim=2)
