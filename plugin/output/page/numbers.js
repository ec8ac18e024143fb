// Numbers as text, each with what it counts.
/* exported Measure, formatNumber, formatPlace, formatSize, formatTime, isAllocations, plural */
"use strict";

const isAllocations = (title) => /^allocations( through wrappers)?$/.test(title);
const WHOLE_NUMBERS = new Intl.NumberFormat("en");

// How an amount of each value reads, the word that joins it to a function, and how it reads for
// allocations where that differs. Any other value is of heap blocks, and its name is an adjective.
const WORDING = {
	calls: { amount: (n) => plural(n, "call"), joint: "to", allocated: (n) => plural(n, "allocation") },
	bytes: { amount: formatSize, joint: "from", allocated: (n) => `${formatSize(n)} allocated` },
	samples: { amount: (n) => plural(n, "sample") },
	period: { amount: (n) => `${formatNumber(n)} of period` },
	peak: { amount: (n) => `${formatSize(n)} at the peak`, joint: "from", allocated: (n) => `${formatSize(n)} live at the peak` },
	time: { amount: formatTime },
};

// What a total of 0 means.
const NOTHING = {
	peak: "Nothing was live at the peak",
	resident: "Nothing was resident",
	leaked: "Nothing leaked",
	lost: "Nothing was lost",
	temporary: "Nothing was temporary",
};

function formatTime(nanoseconds) {
	const units = [["s", 1e9], ["ms", 1e6], ["µs", 1e3]];
	const unit = units.find(([, size]) => nanoseconds >= size);
	return unit ? `${(nanoseconds / unit[1]).toFixed(2)} ${unit[0]}` : `${nanoseconds} ns`;
}

// As in output/number.c.
function formatSize(bytes) {
	let size = Number(bytes);
	let power = 0;
	for (; size >= 1023.95; power++)
		size /= 1024;
	return power ? `${size.toFixed(1)} ${"KMGTPE"[power - 1]}iB` : `${bytes} B`;
}

// "parse.c:12", or with `whole` the file's path.
function formatPlace({ file, line }, whole) {
	return (whole ? file : file.slice(file.lastIndexOf("/") + 1)) + (line ? `:${line}` : "");
}

// `number` may be a string of digits, which stays exact past 53 bits.
function formatNumber(number, unit) {
	if (unit === "bytes")
		return formatSize(number);
	return unit === "time" ? formatTime(Number(number)) : WHOLE_NUMBERS.format(BigInt(number));
}

function plural(count, noun) {
	return `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
}

function formatPercent(part, whole) {
	const percent = (100 * part) / whole;
	return percent > 0 && percent < 0.05 ? "<0.1%" : `${percent.toFixed(1)}%`;
}

// Puts the numbers of one graph into words. A `subject` says where they were counted: in a watch or
// function { name }, or somewhere that needs its own words { where }.
class Measure {
	// `oldValue` is null unless two profiles are compared.
	constructor(value, oldValue, whole) {
		this.value = value;
		this.oldValue = oldValue;
		this.whole = whole;
		this.unit = Measure.values[value]?.inBytes ? "bytes" : value;
	}

	static wording(value) {
		// "12 B leaked", "3 temporary allocations"
		const amount = (n) => Measure.values[value].inBytes ? `${formatSize(n)} ${value}` : plural(n, `${value} allocation`);
		return WORDING[value] ? { joint: "in", ...WORDING[value] } : { amount, joint: "from", allocated: amount };
	}

	// Says why a graph is empty.
	nothing(where) {
		return NOTHING[this.value] ? `${NOTHING[this.value]}${where}.` : `The input has no ${this.value} to show${where}.`;
	}

	// "60 calls to malloc", "60 allocations", "3.50 ms in all stacks"
	amount(number, { name, where }) {
		const { amount, joint, allocated } = Measure.wording(this.value);
		if (isAllocations(name))
			return allocated ? allocated(number) : `${amount(number)} in allocators`;
		return `${amount(number)} ${where || `${joint} ${name}`}`;
	}

	// "60 allocations (66.7% of 90)", or "100 → 150 allocations (+50.0%)"
	describe({ size, old }, subject) {
		const { value, oldValue, whole, unit } = this;
		if (!oldValue) {
			const share = ` (${formatPercent(size, whole)} of ${formatNumber(whole, unit)})`;
			return this.amount(size, subject) + (size === whole ? "" : share);
		}
		const now = size - old;
		const before = oldValue === value ? formatNumber(old, unit) : Measure.wording(oldValue).amount(old);
		let change = old ? (now > old ? "+" : "−") + formatPercent(Math.abs(now - old), old) : "new";
		if (now === old)
			change = "no change";
		return `${before} → ${this.amount(now, subject)} (${change})`;
	}
}
