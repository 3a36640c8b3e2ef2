export const meta = {
  name: 'until-clean',
  description: 'Inspect and fix in turns until nothing is found; needs --write. args: the goal, or {goal, rounds}',
}

const { goal, rounds = 5 } = typeof args === 'string' ? { goal: args } : args ?? {}
if (!goal) throw new Error('give the goal with --args')

const schema = {
  type: 'object',
  required: ['problems'],
  properties: { problems: { type: 'array', items: { type: 'string' } } },
}
const fixes = []

for (let round = 1; ; round++) {
  phase(`Round ${round}`)
  const inspection = await agent(
    `The goal: ${goal}\n\nList what keeps this project from meeting it, each problem with its place and enough detail ` +
    `for somebody else to fix it. Run whatever checks apply, but change nothing. If the goal is met, list nothing.`,
    { label: `inspect-${round}`, tools: ['read', 'grep', 'find', 'ls', 'bash'], schema },
  )
  if (!inspection) throw new Error(`the inspection of round ${round} failed`)
  const { problems } = inspection
  if (!problems.length) return { clean: true, fixes }
  if (round > rounds) throw new Error(`not clean after ${rounds} rounds: ${problems.join('; ')}`)

  log(`problems in round ${round}: ${problems.length}`)
  const report = await agent(
    `The goal: ${goal}\n\nFix the causes of these problems, without weakening any check, and say briefly what you ` +
    `changed.\n\n${problems.map(problem => `- ${problem}`).join('\n')}`,
    { label: `fix-${round}`, agentType: 'worker' },
  )
  if (!report) throw new Error(`the fix of round ${round} failed`)
  fixes.push({ problems, report })
}
