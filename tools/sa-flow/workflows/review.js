export const meta = {
  name: 'review',
  description: 'Review from several angles, then check each finding. args: what to review, or {target, angles}',
}

const ANGLES = [
  'correctness: wrong results, missed cases and broken assumptions',
  'failure: what errors, crashes, retries and concurrent use lead to',
  'security: untrusted input, secrets and permissions',
  'tests: behaviour that could break with no test failing',
]
const { target, angles = ANGLES } = typeof args === 'string' ? { target: args } : args ?? {}
if (!target) throw new Error('say what to review with --args')
if (!angles.length) throw new Error('give at least one angle, or leave out angles')

const text = { type: 'string' }
const SEVERITIES = ['high', 'medium', 'low']
const schema = {
  type: 'object',
  required: ['findings'],
  properties: {
    findings: {
      type: 'array',
      items: {
        type: 'object',
        required: ['place', 'severity', 'problem'],
        properties: { place: text, severity: { enum: SEVERITIES }, problem: text },
      },
    },
  },
}
const verdict = { type: 'object', required: ['real', 'evidence'], properties: { real: { type: 'boolean' }, evidence: text } }

phase('Review')
const reviews = await parallel(angles.map(angle => () => agent(
  `Review ${target}\n\nLook at one thing only, ${angle}. Report ten problems at most, each with its place as FILE:LINE ` +
  `and what goes wrong when. Leave out matters of taste. An empty list is a good answer.`,
  { label: angle.split(':')[0], schema },
)))
let found = reviews.flatMap(review => review?.findings ?? [])

if (found.length > 1) {
  phase('Merge')
  const merged = await agent(
    `Merge those of these findings that describe the same problem. Drop no other, and add none.\n\n${JSON.stringify(found)}`,
    { label: 'merge', schema },
  )
  if (merged?.findings.length) found = merged.findings
}

phase('Check')
const checked = await pipeline(found, async finding => {
  const check = await agent(
    `A review of ${target} reports the problem below. Read the code, and try to show that it cannot happen. ` +
    `Call it real only if you can say how it does.\n\n${JSON.stringify(finding)}`,
    { label: finding.place, schema: verdict },
  ).catch(error => {
    if (error.name !== 'BudgetExceededError') throw error
  })
  return { ...finding, ...check }
})
checked.sort((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity))

return {
  confirmed: checked.filter(finding => finding.real),
  unchecked: checked.filter(finding => finding.real === undefined),
  dismissed: checked.filter(finding => finding.real === false),
  unreviewed: angles.filter((_, index) => !reviews[index]),
}
