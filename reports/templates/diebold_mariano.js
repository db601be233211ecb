// The Diebold-Mariano test. It must match compute_diebold_mariano in selection/ranking/significance.py.

const RELATIVE_TOLERANCE = 1e-9; // A smaller relative difference of two losses is rounding error.

const sumValues = (values) => values.reduce((sum, value) => sum + value, 0);
const findMaxMagnitude = (values) => values.reduce((max, value) => Math.max(max, Math.abs(value)), 0);

// Return [statistic, two-sided p-value] for two arrays of losses by fold.
function computeDieboldMariano(firstLosses, secondLosses, degreesOfFreedom) {
  const differences = firstLosses.map((loss, fold) => loss - secondLosses[fold]);
  const n = differences.length;
  if (degreesOfFreedom === 0 || !differences.every(Number.isFinite)) return [NaN, NaN];
  const scale = findMaxMagnitude(differences);
  if (scale <= RELATIVE_TOLERANCE * findMaxMagnitude(firstLosses)) return [0, 1];
  const mean = sumValues(differences.map((difference) => difference / scale)) / n;
  const deviations = differences.map((difference) => difference / scale - mean);
  const squaredCoefficients = Array.from({ length: degreesOfFreedom }, (_, index) => (
    (2 / n) * sumValues(deviations.map((deviation, fold) => deviation * Math.cos((Math.PI * (index + 1) * (fold + 0.5)) / n))) ** 2
  ));
  const statistic = mean / Math.sqrt(sumValues(squaredCoefficients) / degreesOfFreedom / n);
  return [statistic, computeStudentPValue(statistic, degreesOfFreedom)];
}

// Return P(|T| > |t|) for Student's t with integer `degreesOfFreedom`, by its finite series in cos(angle).
function computeStudentPValue(t, degreesOfFreedom) {
  const angle = Math.atan(Math.abs(t) / Math.sqrt(degreesOfFreedom));
  const parity = degreesOfFreedom % 2;
  let [term, sum] = [Math.cos(angle) ** parity, 0];
  for (let power = parity; power <= degreesOfFreedom - 2; power += 2) {
    sum += term;
    term *= (Math.cos(angle) ** 2 * (power + 1)) / (power + 2);
  }
  return Math.max(1 - (parity ? (2 / Math.PI) * (angle + Math.sin(angle) * sum) : Math.sin(angle) * sum), 0);
}
