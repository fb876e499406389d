import { json } from 'node:stream/consumers';
import { sort } from './service.mjs';

const { query } = await json(process.stdin);
console.log(JSON.stringify({ output: await sort(query) }));
