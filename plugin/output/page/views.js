// What can be put on show: the stacks and tables of one event in one task. html.c describes the data.
/* global Forest, groupBy, isAllocations */
/* exported listViews */
"use strict";

// A cell is null if it is blank, and otherwise digits, which in a change follow a sign.
const isGrowth = (cell) => Boolean(cell) && cell[0] === "+";
// A comparison's cells are old, new and change.
const CHANGE = 2;

// Drops the columns that are all zero, but for the percentage and the value that ranks the table.
function withoutZeros(table) {
	const kept = (cells) => cells.filter((_, i) => i < 2 || table.total[i] !== "0");
	const rows = table.rows.map((row) => ({ ...row, cells: kept(row.cells) }));
	return { ...table, rows, columns: kept(table.columns), total: kept(table.total) };
}

class View {
	// `trees` is a tree, or a tree and its old self.
	constructor(data, trees) {
		this.data = data;
		this.trees = trees;
		const [tree] = trees;
		this.title = [tree.task, tree.event].filter(Boolean).join(" · ");
		this.values = Object.keys(data.values).filter((value) => value in tree.self && data.values[value].tables);
		this.openingValue = this.values.includes(tree.value) ? tree.value : this.values[0] || tree.value;
		this.made = new Map();
	}

	// What the old profile has in place of a value, or null if there is no old profile.
	oldValue(value) {
		const old = this.trees.find((tree) => tree.old);
		return old ? Forest.valueIn(old, value) : this.data.compare ? value : null;
	}

	// The tree that has a table's timeline: a pool's own, or else the view's.
	treeOf(table) {
		const [own] = this.trees;
		return this.data.trees.find(({ pool, event, task }) => pool && event === table?.event && task === own.task) || own;
	}

	// The tables ranked by a value, `allocations` first. Each has a `key` that is the same under every
	// value. In a comparison each row also has `grew`, and `value`: the one under which it has stacks.
	tables(value) {
		if (!this.made.has(value)) {
			const tables = this.listed(value);
			this.made.set(value, tables.map((table) => (this.data.compare ? this.withGrowth(table, value) : withoutZeros(table))));
		}
		return this.made.get(value);
	}

	// Each probed function is an event of its own, but their tables belong side by side.
	listed(value) {
		const [{ task, event }] = this.trees;
		const elsewhere = new Set(this.data.trees.map((tree) => !tree.probe && tree.event));
		const { sites, tables: all = [] } = this.data.values[value] || {};
		const tables = all.filter((table) =>
			table.task === task && (table.event === event || !elsewhere.has(table.event)));
		return groupBy(tables, ({ title }) => title)
			.flatMap((group) => group.map((table) => ({
				...table,
				siteLists: [sites[table.sites], sites[table.oldSites]],
				key: group.length > 1 ? `${table.title} ${table.event}` : table.title,
				columns: table.columns.map((column) => ({ ...column, heading: column.heading || `% of ${table.value}` })),
			})))
			.sort((a, b) => isAllocations(b.title) - isAllocations(a.title));
	}

	// Adds a column for the change in each other value, and the rows that grew only in those.
	withGrowth(table, shownValue) {
		const others = this.values
			.map((value) => this.listed(value).find((other) => other.key === table.key && other.value === value))
			.filter((other) => other && other.value !== table.value);
		const rows = new Map(table.rows.map((row) => [row.name, { ...row, value: shownValue }]));
		for (const { value, rows: otherRows } of others) {
			for (const row of otherRows) {
				if (isGrowth(row.cells[CHANGE]) && !rows.has(row.name))
					rows.set(row.name, { ...row, rank: 0, cells: [null, null, "0"], value });
			}
		}
		const changes = others.map((other) => new Map(other.rows.map(({ name, cells }) => [name, cells[CHANGE]])));
		for (const row of rows.values()) {
			row.cells = [...row.cells, ...changes.map((change) => (change.has(row.name) ? change.get(row.name) : "0"))];
			row.grew = row.cells.some(isGrowth);
		}
		const headed = (column, value) => ({ ...column, heading: `${value}\n${column.heading}` });
		return {
			...table,
			rows: [...rows.values()],
			total: [...table.total, ...others.map((other) => other.total[CHANGE])],
			columns: [
				...table.columns.map((column, i) => headed(column, i ? table.value : this.oldValue(table.value))),
				...others.map((other) => headed(other.columns[CHANGE], other.value)),
			],
		};
	}

	callerGrew(value) {
		return this.listed(value).some((table) =>
			table.value === value && table.rows.some(({ cells }) => isGrowth(cells[CHANGE])));
	}

	// Whether any function's own amount grew, watched or not.
	functionGrew(value) {
		const changes = new Map();
		for (const tree of this.trees) {
			(tree.self[Forest.valueIn(tree, value)] || []).forEach((amount, node) => {
				const frame = tree.frame[node];
				const [name] = frame ? tree.functions[tree.frames[4 * (frame - 1)] - 1] : [];
				changes.set(name, (changes.get(name) || 0) + (tree.old ? -amount : amount));
			});
		}
		return [...changes.values()].some((change) => change > 0);
	}
}

// As in the tables, the events of two profiles must agree only where a task has several. A pool's
// table stands beside the others, so it needs no view of its own.
function listViews(data) {
	return groupBy(data.trees, ({ task }) => task)
		.map((trees) => (trees.every(({ pool }) => pool) ? trees : trees.filter(({ pool }) => !pool)))
		.flatMap((trees) => (trees.length === 2 && trees[0].old !== trees[1].old ?
			[trees] : groupBy(trees, ({ event }) => event)))
		.map((trees) => new View(data, trees));
}
