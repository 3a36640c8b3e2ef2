// The globals of a workflow script, as sa-workflow(7) describes them. Only `ask` and `load` reach the world.
(function (ask, load, loadUrl, setup, main) {
  'use strict'
  const { stringify, parse } = JSON
  const { file, cwd, args, maxCost, maxTokens } = parse(setup)

  /** A fault of the script, not of an agent. It never turns into a null. */
  class WorkflowError extends Error { name = 'WorkflowError' }
  class BudgetExceededError extends Error { name = 'BudgetExceededError' }
  const refuse = message => { throw new WorkflowError(message) }
  const guarded = work => { try { return work() } catch (error) { refuse(error.message) } }
  const at = (stack, error) => Object.assign(error, { stack })

  // Cutting a string can leave half a character, which is not text.
  const wellFormed = (_, value) => (typeof value === 'string' ? value.toWellFormed() : value)
  const host = request => guarded(() => parse(ask(stringify(request, wellFormed))))

  /** JSON alone would make `{}` of each of these. */
  function unpacked(_, value) {
    if (value instanceof Map) return Object.fromEntries(value)
    if (value instanceof Set) return [...value]
    return value instanceof Error ? String(value) : value
  }
  function show(value) {
    if (typeof value !== 'object' || value instanceof Error) return String(value)
    try { return stringify(value, unpacked) } catch (error) { return `[an object: ${error.message}]` }
  }
  function fault(error, prefix = '') {
    // With no room left even for an error, QuickJS throws null.
    if (error === null) return { message: 'out of memory, or null was thrown', stack: '' }
    const message = error instanceof WorkflowError ? error.message : show(error)
    return { message: prefix + message, stack: String(error?.stack) }
  }

  // Waiting

  /** What the host has yet to settle, by ticket. */
  const waiting = new Map()
  /** Where each promise of ours that nobody has awaited was made. */
  const unawaited = new Map()
  const unhandled = new Map()
  let tickets = 0
  /** A race, or a rejection among many, leaves work that nobody awaits. Up to this ticket, that may be why. */
  let excused = 0
  const excuse = () => { excused = tickets }

  class Awaited extends Promise {
    static get [Symbol.species]() { return Promise }
    then(...handlers) {
      unawaited.delete(this)
      return super.then(...handlers)
    }
  }

  /** Makes `work` a function whose promise must be awaited. It gets the caller's stack first. */
  const tracked = work => (...given) => {
    const { stack } = new Error()
    const promise = new Awaited(resolve => resolve(work(stack, ...given)))
    unawaited.set(promise, stack)
    return promise
  }

  const expect = (ticket, stack) => new Promise(resolve => waiting.set(ticket, { resolve, stack }))

  const { all, any, race } = Promise
  Object.assign(Promise, {
    all(promises) { return all.call(this, promises).catch(error => { excuse(); throw error }) },
    any(promises) { return any.call(this, promises).finally(excuse) },
    race(promises) { return race.call(this, promises).finally(excuse) },
  })
  Object.defineProperty(globalThis, '__trackRejection', {
    value: (promise, error, isHandled) => (isHandled ? unhandled.delete(promise) : unhandled.set(promise, error)),
  })

  // Calls

  /** Each option of every dialect: the host's name for it, and its type. */
  const OPTIONS = {
    __proto__: null,
    label: ['label', 'string'], phase: ['phase', 'string'], cwd: ['cwd', 'string'],
    agent: ['agent', 'string'], agentType: ['agent', 'string'],
    runner: ['runner', 'string'], model: ['model', 'string'],
    effort: ['thinking', 'string'], thinking: ['thinking', 'string'],
    schema: ['schema', 'object'], outputSchema: ['schema', 'object'], tools: ['tools', 'object'],
    systemPrompt: ['system', 'string'], appendSystemPrompt: ['appendSystem', 'string'],
    timeout: ['timeout', 'number'], timeoutMs: ['timeout', 'number'], maxTurns: ['maxTurns', 'number'],
    worktree: ['worktree', 'boolean'], isolation: ['worktree', 'boolean'],
    protectPaths: ['protectPaths', 'object'], requireChanges: ['requireChanges', 'boolean'],
    worktreeCache: ['worktreeCache', 'object'], sandbox: ['sandbox', 'boolean'],
    retryMaxTime: ['retryMaxTime', 'number'], noProjectContext: ['noProjectContext', 'boolean'],
    gate: ['gate', 'string'], output: ['output', 'string'], context: ['context', 'string'],
  }

  /** Options of other hosts that sa cannot enforce, each with its alternative. To ignore one would hide that. */
  const UNSUPPORTED_OPTIONS = {
    __proto__: null,
    toolBudget: "use 'maxTurns'", turnBudget: "use 'maxTurns'", usageBudget: 'use --max-cost or --max-tokens',
    disallowedTools: "list the permitted tools in 'tools'",
    resume: 'put the earlier answer in the prompt, or use runs.steer() while the agent is live',
  }
  /** The values of `acceptance.level` that require no check other than `verify`. */
  const ACCEPTANCE_LEVELS = ['auto', 'none', 'verified']

  /** Returns the shell commands of the option `acceptance`, and rejects any other check that it requires. */
  function listVerifyCommands(acceptance, stack) {
    const { level = 'auto', verify = [], reason, ...otherChecks } =
      typeof acceptance === 'object' ? acceptance : { level: acceptance }
    const rejectSetting = name => refuse(`${name} is not supported; only the commands in 'acceptance.verify' are checked`)
    for (const name of Object.keys(otherChecks)) rejectSetting(`'acceptance.${name}'`)
    if (!ACCEPTANCE_LEVELS.includes(level)) rejectSetting(`the acceptance level '${level}'`)

    const checks = [verify].flat()
    if (level === 'verified' && !checks.length) refuse("the acceptance level 'verified' requires 'acceptance.verify'")
    return checks.map(check => {
      const { id, command, timeoutMs, ...otherSettings } = typeof check === 'string' ? { command: check } : check ?? {}
      for (const name of Object.keys(otherSettings)) rejectSetting(`'${name}' in 'acceptance.verify'`)
      if (typeof command !== 'string' || !command.trim()) refuse("each entry of 'acceptance.verify' needs a 'command'")
      if (timeoutMs != null) {
        host({ warn: { message: "'timeoutMs' in 'acceptance.verify' has no effect; the call's 'timeout' applies", stack } })
      }
      return command
    })
  }

  /** The newlines keep a comment at the end of one command from hiding the next. */
  const joinCommands = commands =>
    (commands.length === 1 ? commands[0] : commands.map(command => `(\n${command}\n)`).join(' && '))

  /** A call that is refused counts as failed, or a script that catches everything would pass for a success. */
  function counted(stack, work) {
    try {
      return work()
    } catch (error) {
      host({ refused: String(error?.message) })
      throw error instanceof WorkflowError ? at(stack, error) : error
    }
  }

  const spell = (task, options, stack) => counted(stack, () => {
    if (typeof task !== 'string' || !task.trim()) refuse(`a prompt must be text, not ${stringify(task)}`)
    if (typeof options !== 'object') refuse('the options of a call must be an object')
    const call = { task }
    let verifyCommands = []
    for (let [option, value] of Object.entries(options ?? {})) {
      if (value == null || value === false) continue
      if (UNSUPPORTED_OPTIONS[option]) refuse(`the option '${option}' is not supported; ${UNSUPPORTED_OPTIONS[option]}`)
      if (option === 'isolation' && value === 'none') continue
      if (option === 'acceptance') {
        verifyCommands = listVerifyCommands(value, stack)
        continue
      }
      if (!OPTIONS[option]) {
        host({ warn: { message: `the option '${option}' is unknown, and has no effect`, stack } })
        continue
      }
      if (option === 'label' || option === 'phase') value = String(value)
      if (['tools', 'protectPaths', 'worktreeCache'].includes(option) && typeof value === 'string') value = [value]
      if (option === 'isolation') value = value === 'worktree' || refuse(`isolation can only be 'worktree' or 'none'`)
      const [name, type] = OPTIONS[option]
      if (typeof value !== type) refuse(`the option '${option}' must be of type ${type}, not ${typeof value}`)
      call[name] = value
    }
    if (verifyCommands.length) call.gate = joinCommands(call.gate ? [call.gate, ...verifyCommands] : verifyCommands)
    return call
  })

  /** Gives the outcome of an agent that ran, and throws if none could. */
  async function place(ticket, call, stack, requestType = 'call') {
    counted(stack, () => host({ [requestType]: [ticket, call] }))
    const outcome = await expect(ticket, stack)
    if (outcome.is === 'refusal') throw at(stack, new WorkflowError(outcome.error))
    if (outcome.is === 'overBudget') throw at(stack, new BudgetExceededError(outcome.error))
    return outcome
  }

  /** The last error of each list whose items all threw. */
  const wipeouts = []

  /** Does `work` for all items at once. One that throws gives null. */
  function eachOrNull(items, work) {
    let thrown = 0
    return Promise.all(items.map(async (item, index) => {
      try {
        return await work(item, index)
      } catch (error) {
        if (error instanceof WorkflowError || error instanceof InternalError || error === null) throw error
        if (!(error instanceof BudgetExceededError)) host({ warn: fault(error, 'an item became null: ') })
        if (++thrown === items.length) wipeouts.push(error)
        return null
      }
    }))
  }

  function listed(items, who) {
    if (!Array.isArray(items)) refuse(`${who} takes an array`)
    // `map` skips holes, so each would pass for an agent that had failed.
    if (Object.keys(items).length < items.length) refuse(`${who} was given an array with holes; use Array.from()`)
    return items
  }

  const parallel = tracked((_, thunks) =>
    eachOrNull(listed(thunks, 'parallel()'), thunk => (typeof thunk === 'function' ? thunk() : thunk)))

  const pipeline = tracked((_, items, ...stages) => {
    if (stages.some(stage => typeof stage !== 'function')) refuse('each stage of pipeline() must be a function')
    return eachOrNull(listed(items, 'pipeline()'), async (item, index) => {
      let previous = item
      for (const stage of stages) {
        previous = await stage(previous, item, index)
        // The next stage would pay an agent to work on the word "null".
        if (previous === null) break
      }
      return previous
    })
  })

  /** The `runs` dialect, whose calls have keys. `current` gives the phase. */
  function keyedRuns(current) {
    const known = new Map()
    const find = name =>
      known.get(name) ?? [...known.values()].find(run => run.result?.runId === name) ??
      refuse(`there is no run '${name}'`)

    /** Returns the promise of the run `key`. `getResult(ticket, call)` starts that run, unless it exists. */
    function startOnce(key, getParameters, getResult) {
      if (typeof key !== 'string' || !key) refuse('a run needs a key, which is a string')
      const call = { ...getParameters(), key }
      const content = stringify(Object.entries(call).sort(([a], [b]) => (a < b ? -1 : 1)))
      if (!known.has(key)) {
        const run = { content, ticket: ++tickets }
        known.set(key, run)
        run.promise = getResult(run.ticket, { phase: current(), ...call }).then(result => (run.result = { key, ...result }))
      }
      if (known.get(key).content !== content) refuse(`the key '${key}' is in use with other parameters`)
      return known.get(key).promise
    }

    function start(key, { task, ...options } = {}, stack) {
      return startOnce(key, () => spell(task, options, stack), (ticket, call) => place(ticket, call, stack).then(outcome => {
        const { is, run: runId, answer: output = '', has_value, error, reason } = outcome
        const structuredOutput = has_value ? parse(output) : undefined
        return { ok: is === 'answer', runId, output, structuredOutput, error, reason }
      }))
    }

    return {
      run: tracked(async (stack, key, parameters) => {
        const result = await start(key, parameters, stack)
        if (!result.ok) throw at(stack, new Error(result.error))
        return result
      }),
      all: tracked((stack, items) => Promise.all(listed(items, 'runs.all()').map(({ key, ...parameters }) =>
        start(key, parameters, stack).catch(error => {
          if (!(error instanceof BudgetExceededError)) throw error
          return { key, ok: false, output: '', error: error.message, reason: 'budget' }
        })))),
      host: tracked((stack, key, parameters) => {
        if (typeof parameters?.command !== 'string') refuse("runs.host() takes a key and {command: 'a shell command'}")
        return startOnce(key, () => parameters, async (ticket, call) => (await place(ticket, call, stack, 'command')).result)
      }),
      steer: tracked(async (stack, key, text, options) => {
        if (typeof text !== 'string' || !text.trim()) refuse('a message must be text')
        const ticket = ++tickets
        host({ steer: { ticket, target: find(key).ticket, text, isFollowUp: options?.mode === 'follow_up' } })
        const { state, error } = await expect(ticket, stack)
        return { key, state, error: error ?? undefined }
      }),
      status: tracked(async (stack, key) => {
        const target = find(key), ticket = ++tickets
        host({ status: [ticket, target.ticket] })
        const { run: runId, state } = await expect(ticket, stack)
        return { key, runId, state, ...target.result }
      }),
    }
  }

  // The rest of the API

  const spent = () => host({ spent: null })
  const left = (cap, used) => (cap === null ? Infinity : Math.max(0, cap - used))
  const budget = Object.freeze({
    total: maxTokens, maxTokens, maxCost,
    spent: () => spent().output,
    // The cap counts input too, so this must, or a script that checks it would still overrun.
    remaining: () => budget.remainingTokens(),
    spentTokens() { const usage = spent(); return usage.input + usage.output + usage.cache_read + usage.cache_write },
    spentCost: () => spent().cost ?? 0,
    remainingTokens: () => left(maxTokens, budget.spentTokens()),
    remainingCost: () => left(maxCost, budget.spentCost()),
    exceeded: () => budget.remainingTokens() === 0 || budget.remainingCost() === 0,
  })

  const logger = level => (...values) => void host({ log: [level, values.map(show).join(' ')] })
  const log = logger('info')
  const saved = new Map()
  const state = {
    get: key => (saved.get(key) === undefined ? undefined : parse(saved.get(key))),
    set: (key, value) => void saved.set(key, stringify(value)),
  }

  /** The names that one script sees. A nested one starts in its caller's phase. */
  function scope(args, isNested, current) {
    return {
      args, parallel, pipeline, budget, log, state, emit: log,
      runs: keyedRuns(() => current),
      phase(title) { host({ phase: (current = String(title)) }) },
      agent: tracked(async (stack, prompt, options = {}) => {
        const outcome = await place(++tickets, { phase: current, ...spell(prompt, options, stack) }, stack)
        return outcome.is !== 'answer' ? null : outcome.has_value ? parse(outcome.answer) : outcome.answer
      }),
      workflow: tracked((_, which, args) => {
        if (isNested) refuse('workflow() nests only one level deep')
        const spec = which?.scriptPath ?? which?.name ?? which
        if (typeof spec !== 'string') refuse('workflow() takes a name or a path')
        return guarded(() => load(spec, file))(scope(args, true, current))()
      }),
    }
  }

  // A resume runs the script again, and it must ask the same things.
  const unrepeatable = what => () => refuse(`${what} would differ on a resume; pass the value in args`)
  Math.random = unrepeatable('Math.random()')
  Date.now = unrepeatable('Date.now()')
  globalThis.Date = Date.prototype.constructor = new Proxy(Date, {
    apply: unrepeatable('Date()'),
    construct: (date, given, target) =>
      given.length ? Reflect.construct(date, given, target) : unrepeatable('new Date()')(),
  })
  delete globalThis.performance

  const define = (name, value) => Object.defineProperty(globalThis, name, { value, writable: true })[name]
  let urls
  for (const name of ['URL', 'URLSearchParams']) {
    const get = () => define(name, (urls ??= loadUrl())[name])
    Object.defineProperty(globalThis, name, { configurable: true, get, set: value => define(name, value) })
  }
  const console = { log, info: log, debug: log, warn: logger('warning'), error: logger('error') }
  const top = scope(args, false)
  Object.assign(globalThis, top, { cwd, console })

  /** JSON would make `{}` of a promise or an iterator, and `null` of a function in an array. */
  function finished(key, part) {
    if (part instanceof Promise) refuse('the result holds a promise; await it')
    if (typeof part === 'function' && Array.isArray(this)) refuse('the result lists a function; run it with parallel()')
    return part instanceof Iterator ? [...part] : unpacked(key, part)
  }

  function conclude(value) {
    const abandoned = [...waiting].filter(([ticket]) => ticket > excused).map(([, { stack }]) => stack)
    const [forgotten] = [...unawaited.values(), ...abandoned]
    for (const error of unhandled.values()) throw error
    // A slip that kept the work from being done must not pass for "nothing found".
    for (const error of wipeouts) if (!tickets || error instanceof ReferenceError) throw error
    if (forgotten) throw at(forgotten, new WorkflowError('the script ended without awaiting this call'))
    if (typeof value === 'function') refuse('the script returned a function; call it')
    if (value === undefined && !tickets) host({ log: ['warning', 'the script called no agent and returned nothing'] })
    host({ return: typeof value === 'string' ? value : stringify(value, finished) ?? '' })
  }

  main(top)().then(conclude).catch(error => {
    host({ throw: [fault(error), error instanceof BudgetExceededError ? 'budget' : 'exit'] })
  })

  return function settle(ticket, outcome) {
    // A race's loser may have gone on to further calls.
    if (excused) excuse()
    waiting.get(ticket).resolve(parse(outcome))
    waiting.delete(ticket)
  }
})
