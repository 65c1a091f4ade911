function __skillmem_report --on-event fish_prompt --on-variable PWD
    if test "$PWD" != "$__skillmem_folder"
        set -g __skillmem_folder $PWD
        # Through sh, the job stays out of `jobs` and leaves $last_pid alone.
        /bin/sh -c 'folder=$1; shift; printf %s "$folder" | "$@" &' sh $PWD @HOOK@ >/dev/null 2>&1
    end
end
