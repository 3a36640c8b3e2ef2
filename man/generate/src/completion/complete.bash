# NOTICE
# shellcheck shell=bash

# Sets `offers` for SUBCOMMAND:WORD, where WORD is `-`, an option that takes a value, or a position.
# An option ends in `=` if it takes a value only that way.
_TOOL_grammar() {
    offers=()
    case $1 in
    # CASES
    *) return 1 ;;
    esac
}

_TOOL() {
    local line=${COMP_LINE:0:COMP_POINT} words=() offers=() word
    # Bash also splits at `=` and `:`. Join what the user typed as one word.
    for word in "${COMP_WORDS[@]:0:COMP_CWORD}"; do
        [[ ${#words[@]} == 0 || $line == [[:space:]]* ]] && words+=('')
        words[${#words[@]} - 1]+=$word
        line=${line#*"$word"}
    done
    local typed=${line#"${line%%[![:space:]]*}"}
    if [[ $line != [[:space:]]* ]]; then
        typed=${words[${#words[@]} - 1]}$line
        unset 'words[${#words[@]} - 1]'
    fi

    local subcommand='' option='' position=1
    for word in "${words[@]:1}"; do
        if [[ $option && ${offers[*]} == @commands ]]; then
            compopt -o default
            return
        elif [[ $option ]]; then
            option=
        elif [[ $word == -?* ]]; then
            [[ $word == --* ]] || word=-${word: -1} # In `-wa`, only the last can take a value.
            _TOOL_grammar "$subcommand:$word" && option=$word
        elif [[ ! $subcommand ]] && _TOOL_grammar "$word:-"; then
            subcommand=$word
        else
            position=$((position + 1))
        fi
    done
    if [[ ! $option && $typed == --*=* ]]; then
        option=${typed%%=*} typed=${typed#*=}
        _TOOL_grammar "$subcommand:$option=" && option+='='
    elif [[ ! $option && $typed == -* ]]; then
        option=-
    fi
    _TOOL_grammar "$subcommand:${option:-$position}" || return 0

    # Names are read as lines and never expanded, since a checkout's files supply some of them.
    local offer kept=${typed%"$2"}
    for offer in "${offers[@]}"; do
        case $offer in
        @files) compopt -o default ;;
        @directories) compopt -o dirnames ;;
        *)
            while IFS= read -r word; do
                [[ $word == "$typed"* ]] && printf -v word %q "${word#"$kept"}" && COMPREPLY+=("$word")
            done < <(case $offer in
                @runs) LIST_RUNS ;;
                @agents) LIST_AGENTS ;;
                @commands) compgen -c -- "$typed" ;;
                *) printf '%s\n' "$offer" ;;
                esac)
            ;;
        esac
    done
    return 0
}

complete -F _TOOL TOOL
