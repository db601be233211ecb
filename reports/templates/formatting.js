// Number and time formatting. The output must match reports/numbers.py and reports/times.py.

const MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
// Beyond these two limits, numbers are written in scientific notation.
const MAX_DECIMALS = 6;
const MAX_FIXED_POINT_VALUE = 1e15;
const MAX_MANTISSA_DECIMALS = 12;

// Format `value` down to the digit worth 10 ** exponent.
function formatNumber(value, exponent) {
  if (Math.abs(value) === Infinity) return value < 0 ? "−∞" : "∞";
  const decimals = Math.max(-exponent, 0);
  const text = decimals > MAX_DECIMALS || Math.abs(value) >= MAX_FIXED_POINT_VALUE
    ? formatScientific(value, exponent)
    : value.toLocaleString("en-US", { minimumFractionDigits: decimals, maximumFractionDigits: decimals, signDisplay: "negative" });
  return text.replace(/^-/, "−");
}

// The power of ten has at least two digits, as in Python. A value below 10 ** exponent gives "0".
function formatScientific(value, exponent) {
  const decimals = Math.min(Math.floor(Math.log10(Math.abs(value))) - exponent, MAX_MANTISSA_DECIMALS);
  return decimals >= 0 ? value.toExponential(decimals).replace(/([+-])(\d)$/, (_, sign, digit) => `${sign}0${digit}`) : "0";
}

// Fill `pattern` from `time`, in microseconds of local time. With an empty pattern, `time` is a step number.
function formatTimestamp(pattern, time) {
  if (!pattern) return String(time);
  const date = new Date(Math.floor(time / 1000));
  const padDigits = (value, length = 2) => String(value).padStart(length, "0");
  const fields = {
    year: date.getUTCFullYear(),
    quarter: Math.floor(date.getUTCMonth() / 3) + 1,
    month: MONTHS[date.getUTCMonth()],
    day: date.getUTCDate(),
    clock: `${padDigits(date.getUTCHours())}:${padDigits(date.getUTCMinutes())}`,
    second: padDigits(date.getUTCSeconds()),
    fraction: padDigits(((time % 1e6) + 1e6) % 1e6, 6),
  };
  return pattern.replace(/\{(\w+)\}/g, (_, name) => fields[name]);
}
