import * as loopchart from './loopchart.mjs';

export const create = (setting) => loopchart.create({ ...setting, protocol: 'text' });
