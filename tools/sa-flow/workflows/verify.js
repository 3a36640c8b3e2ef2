export const meta = {
  name: 'verify',
  description: 'Have sceptics try to refute claims. args: a claim, a list of them, or {claims, sceptics}',
}

const { claims: given, sceptics = 3 } = args?.claims ? args : { claims: args }
const claims = [given ?? []].flat()
if (!claims.length) throw new Error('give the claims with --args')

const APPROACHES = [
  'Go to the source that the claim is about, and check each detail against it.',
  'Look for one case in which the claim is false.',
  'Find what the claim takes for granted, and check that.',
]
const schema = {
  type: 'object',
  required: ['verdict', 'evidence'],
  properties: { verdict: { enum: ['holds', 'refuted', 'unclear'] }, evidence: { type: 'string' } },
}

const challenge = (claim, number, sceptic) => agent(
  `Try to refute the claim below. ${APPROACHES[sceptic % APPROACHES.length]} Answer "holds" only if you saw evidence ` +
  `for it yourself, "refuted" if you saw evidence against it, and otherwise "unclear". Quote the evidence, and say ` +
  `where it is.\n\n${typeof claim === 'string' ? claim : JSON.stringify(claim)}`,
  { phase: 'Verify', label: `claim-${number + 1}-sceptic-${sceptic + 1}`, schema },
)

return pipeline(claims, async (claim, _, number) => {
  const asked = Array.from({ length: sceptics }, (_, sceptic) => () => challenge(claim, number, sceptic))
  const votes = (await parallel(asked)).filter(Boolean)
  // A majority of those asked, so that a sceptic who failed counts for neither side.
  const wins = verdict => votes.filter(vote => vote.verdict === verdict).length > sceptics / 2
  return { claim, verdict: ['holds', 'refuted'].find(wins) ?? 'unclear', votes }
})
