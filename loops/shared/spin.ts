/** Reading file after file, or trying value after value, is these loops' usual course. A proven repeat still stops them. */
export const batchesAreNoSpin = { judge: false } as const;
