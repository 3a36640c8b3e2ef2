export const meta = {
  name: 'judge-panel',
  description: 'Draft several answers, and have judges pick one. args: the task, or {task, drafts, judges, criteria}',
}

const { task, drafts: wanted = 3, judges = 3, criteria = 'correctness first, then completeness, then simplicity' } =
  typeof args === 'string' ? { task: args } : args ?? {}
if (!task) throw new Error('give the task with --args')

const LEANINGS = ['the simplest answer that works', 'the answer least likely to go wrong', 'an answer that others would overlook']
const several = (count, work) => parallel(Array.from({ length: count }, (_, index) => () => work(index)))

phase('Draft')
const drafts = (await several(wanted, index => agent(
  `${task}\n\nAim for ${LEANINGS[index % LEANINGS.length]}. Reply with the answer itself, and change no files.`,
  { label: `draft-${index + 1}` },
))).filter(Boolean).map(answer => ({ answer, votes: 0, reasons: [] }))
if (!drafts.length) throw new Error('no draft was written')

phase('Judge')
const schema = {
  type: 'object',
  required: ['best', 'reason'],
  properties: { best: { type: 'integer', minimum: 1, maximum: drafts.length }, reason: { type: 'string' } },
}
const ballots = await several(judges, async judge => {
  // Each judge reads them in another order, since what comes first tends to win.
  const shown = drafts.map((_, place) => drafts[(place + judge) % drafts.length])
  const ballot = await agent(
    `The task was: ${task}\n\nPick the best of these answers by ${criteria}. Check what they assert; length is no merit.\n\n` +
    shown.map((draft, place) => `<answer number="${place + 1}">\n${draft.answer}\n</answer>`).join('\n\n'),
    { label: `judge-${judge + 1}`, schema },
  )
  return ballot && { draft: shown[ballot.best - 1], reason: ballot.reason }
})
if (!ballots.some(Boolean)) throw new Error('no judge gave a verdict')
for (const { draft, reason } of ballots.filter(Boolean)) {
  draft.votes++
  draft.reasons.push(reason)
}

const [winner, ...others] = drafts.toSorted((a, b) => b.votes - a.votes)
return { ...winner, tied: others[0]?.votes === winner.votes, others }
