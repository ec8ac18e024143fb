// Unpacks the profile. page_data.h describes the packing; html.c and page_trees.h, what is in it.
/* global DecompressionStream */
/* exported readData */
"use strict";

// In a column, -N stands for N zeros. The array that results can hold any sum of its items.
function expand(column) {
	let length = 0, sum = 0;
	for (let i = 0; i < column.length; i++) {
		length += Math.max(-column[i], 1);
		sum += Math.max(column[i], 0);
	}
	const items = sum < 2 ** 32 ? new Uint32Array(length) : new Float64Array(length);
	for (let i = 0, at = 0; i < column.length; i++) {
		if (column[i] < 0)
			at -= column[i];
		else
			items[at++] = column[i];
	}
	return items;
}

function unpackTree(tree) {
	const parent = tree.parent = expand(tree.parent);
	for (let node = 1; node < parent.length; node++) {
		let above = node - 1;
		for (let steps = parent[node]; steps; steps--)
			above = parent[above];
		parent[node] = above;
	}
	tree.frame = expand(tree.frame);
	for (const value of Object.keys(tree.self))
		tree.self[value] = expand(tree.self[value]);
}

// `columns` has those of the lists before, which this one may share.
function unpackSites(sites, columns, trees, value) {
	for (const [key, column] of Object.entries(sites))
		sites[key] = columns[Array.isArray(column) ? columns.push(expand(column)) - 1 : column];
	const { tree } = sites;
	const node = sites.node = new Uint32Array(sites.node);
	const amount = sites.amount = new Float64Array(sites.amount);
	for (let i = 0, last = 0; i < node.length; i++) {
		last = node[i] = (last + node[i]) >>> 0;
		if (!amount[i])
			amount[i] = trees[tree[i]].self[value][last];
	}
}

async function readData(base64) {
	const letters = atob(base64);
	const bytes = new Uint8Array(letters.length);
	for (let i = 0; i < bytes.length; i++)
		bytes[i] = letters.charCodeAt(i);
	const data = await new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).json();
	data.trees.forEach(unpackTree);
	const columns = [];
	for (const [value, { sites }] of Object.entries(data.values))
		sites.forEach((list) => unpackSites(list, columns, data.trees, value));
	return data;
}
