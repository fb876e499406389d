// Sorts support tickets. `node service.mjs` serves POST /chat on port 3000.
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

const SYSTEM = `You sort the tickets of a lamp shop.
Answer with JSON only, such as {"team": "billing"}.
The teams are billing and delivery. Keep it short.`;

export async function sort(ticket) {
  const base = process.env.OPENAI_BASE_URL ?? 'https://api.openai.com/v1';
  const response = await fetch(`${base}/chat/completions`, {
    method: 'POST',
    headers: {
      authorization: `Bearer ${process.env.OPENAI_API_KEY}`,
      'content-type': 'application/json',
    },
    body: JSON.stringify({
      model: 'gpt-6-luna',
      messages: [
        { role: 'system', content: SYSTEM },
        { role: 'user', content: ticket },
      ],
    }),
  });
  return (await response.json()).choices[0].message.content;
}

if (process.argv[1].endsWith('service.mjs')) {
  const server = createServer(async (request, response) => {
    const { message } = await json(request);
    response.end(JSON.stringify({ answer: { text: await sort(message) } }));
  });
  server.listen(process.env.PORT ?? 3000, '127.0.0.1', () => console.log(server.address().port));
}
