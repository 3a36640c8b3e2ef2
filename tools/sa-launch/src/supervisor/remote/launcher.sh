# What a launcher runs on the far side: sh -c THIS sa DIR BEFORE AFTER LENGTH MARK PROGRAM [ARG...]
#
# No signal crosses ssh, so stdin is the lifeline: when it ends, so does the work. LENGTH is the size of a
# command's input, which comes first; it is empty for an agent, which gets all of stdin.
# BEFORE and AFTER go around PATH. MARK is printed when the work may begin, and a line comes in reply.
#
# It travels as one line, without these comments, through any login shell: so each command ends in a
# semicolon, and there is no single quote or backslash.

cd "$1" || exit;
case :$PATH: in *:"$2":*) ;; *) PATH=${2:+$2:}$PATH;; esac;
PATH=$PATH:$3; length=$4; mark=$5; shift 5;

# Under a local launcher, remove the limit that exempts a process from orphan cleanup. Its option depends on the shell.
if grep -qs "^Max file locks *@SHARED_LIMIT@ " /proc/$$/limits; then
    { ulimit -Sx "$(ulimit -Hx)" || ulimit -Sw "$(ulimit -Hw)"; } 2>/dev/null;
fi;

# Prints the pids that have SA_VIA=$1, which is inherited through setsid and nohup, except supervisors of child runs.
# The variable is checked again, because a supervisor's child loses both the name and the variable at exec.
marked() {
    grep -lsxz "SA_VIA=$1" /proc/[0-9]*/environ | while IFS=/ read -r _ _ pid _; do
        grep -qsx sa-supervisor "/proc/$pid/comm" || ! grep -qsxz "SA_VIA=$1" "/proc/$pid/environ" || echo "$pid";
    done;
};
# sweep MARK [-GROUP]
sweep() (
    trap "" TERM; exec 2>/dev/null; tries=0; left=$(marked "$1");
    kill -s TERM -- $left $2;
    while [ -n "$left" ] && [ $tries -lt 40 ]; do
        [ $tries -lt 20 ] || kill -s KILL $left;
        sleep 0.1; tries=$((tries + 1)); left=$(marked "$1");
    done;
);
# An agent gets a moment to exit by itself.
watch() {
    cat; exec >/dev/null;
    [ -n "$length" ] || sleep 2;
    trap "" TERM; sweep "$mark" -$$; kill -s KILL -- -$$;
};

# An earlier attempt may not have noticed yet that its connection is gone.
sweep "$SA_RUN_ID-.*";
echo "$mark"; read -r go || exit;

# Spooled, or a command that left its input unread would hide the end of stdin.
exec 3<&0 4</dev/null;
if [ "${length:-0}" -gt 0 ]; then
    spool=$(mktemp) || exit;
    head -c "$length" >"$spool"; size=$(wc -c <"$spool"); exec 4<"$spool"; rm "$spool";
    [ $size -eq "$length" ] || exit;
fi;

# Work that was told to end has not succeeded, whatever it says.
ended=; trap ended=143 TERM;
{ watch <&3 2>/dev/null & } | {
    [ -z "$length" ] || exec <&4;
    export SA_VIA="$mark"; exec "$@" 3<&- 4<&-;
};
status=${ended:-$?};
# A filter that the command started, as in `exec > >(tee log)`, gets two seconds to write the rest of the output.
tries=0;
while [ -n "$length" ] && [ -z "$ended" ] && [ $tries -lt 20 ] && [ -n "$(marked "$mark")" ]; do
    sleep 0.1; tries=$((tries + 1));
done;
# A launcher may exit 0 whatever became of a command. An agent's protocol tells that by itself.
[ -z "$length" ] || [ "$status" -ne 0 ] || echo "<sa-success:$SA_RUN_ID>";

# This sweep ends the watcher, so it must finish even if Slurm kills our tree: it is an orphan, awaited by its pipe.
: "$(sweep "$mark" -$$ &)"; exit "$status";
