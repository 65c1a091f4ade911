-- skillmem's control tokens on Supabase. Run it in the SQL editor; running it again is harmless.
-- Each token is sealed on its owner's machine. Keys and tags arrive only as keyed hashes.

begin;

create sequence if not exists public.skillmem_tokens_revision;

create table if not exists public.skillmem_tokens (
    token_id        text primary key,
    format          integer not null,
    key_id          text not null,
    key_hash        text not null,
    token_type      text not null,
    category        text not null check (category in
                        ('credential', 'binding', 'identity', 'capability', 'path', 'configuration')),
    tag_hashes      text[] not null default '{}',
    parent_token_id text,
    -- 0 in use, 1 revoked, 2 erased. It never goes down.
    standing        smallint not null check (standing between 0 and 2),
    sealed          text not null,
    revision        bigint not null unique,
    updated_at      timestamptz not null
);

create index if not exists skillmem_tokens_by_key on public.skillmem_tokens (key_hash);
create index if not exists skillmem_tokens_by_category on public.skillmem_tokens (category);
create index if not exists skillmem_tokens_by_tag on public.skillmem_tokens using gin (tag_hashes);
create index if not exists skillmem_tokens_by_parent on public.skillmem_tokens (parent_token_id);

create or replace function public.skillmem_tokens_stamp() returns trigger
language plpgsql set search_path = '' as $$
begin
    -- A machine that has not yet heard of a revocation must not undo it.
    if tg_op = 'UPDATE' and new.standing < old.standing then
        return null;
    end if;
    -- One writer at a time, so that revisions become visible in order and a reader skips none.
    perform pg_advisory_xact_lock(tg_relid::bigint);
    new.revision := nextval('public.skillmem_tokens_revision');
    new.updated_at := now();
    return new;
end
$$;

create or replace trigger skillmem_tokens_stamp before insert or update on public.skillmem_tokens
    for each row execute function public.skillmem_tokens_stamp();

-- With row-level security on and no policy, only the secret key's role sees any row.
alter table public.skillmem_tokens enable row level security;
revoke all on public.skillmem_tokens from public, anon, authenticated, service_role;
revoke all on sequence public.skillmem_tokens_revision from public, anon, authenticated;
grant select, insert, update on public.skillmem_tokens to service_role;
grant usage on sequence public.skillmem_tokens_revision to service_role;

notify pgrst, 'reload schema';

commit;
