const own = globalThis.fetch;
globalThis.fetch = (url, init) => own(url, init);
