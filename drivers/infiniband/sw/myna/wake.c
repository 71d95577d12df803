// SPDX-License-Identifier: GPL-2.0
/*
 * When a doorbell page is polled, and when a store to it must wake the adapter.
 *
 * An awake page is mapped, and its records are polled. When they have been
 * quiet for a while the page is unmapped, the records are scanned once more,
 * and it sleeps. A store that this scan has missed must fault, which wakes it.
 *
 * With no CPU free to poll, a fault is served much sooner than the timer comes.
 * So when two pages ring by turns, the fault of each puts the other to sleep.
 */
#include <linux/mm.h>
#include "uar.h"

/* The last scan reads every record, so a page with many waits longer. */
#define QUIET_TIME		(2 * NSEC_PER_MSEC)
#define QUIET_PER_RECORD	(2 * NSEC_PER_USEC)
/* And so does one whose owner waits for room in a queue. */
#define BACKLOG_TIME		(16 * NSEC_PER_MSEC)

/* Rings by turns that make a dialogue, and further ones within which they must start to fault */
#define MIN_TURNS		64
#define GRACE_TURNS		8
#define PACKET_TURNS		4	/* where the count stays, if the work is packets */
#define MAX_DIALOGUE_RECORDS	256
#define STORE_PATIENCE		(200 * NSEC_PER_USEC)

static DEFINE_SPINLOCK(awake_lock);
static LIST_HEAD(awake);

/* The last page to ring, and the one before it. Guarded by awake_lock. */
static struct {
	struct doorbell *speaker;
	struct doorbell *listener;
	unsigned int turns;	/* may be lowered without the lock */
	pid_t last_thread;	/* to fault */
} dialogue;

/* The clock's page never rings. It is kept up to date for as long as it is mapped. */
static enum myna_activity scan(struct myna_uar *uar, u64 now, bool all)
{
	if (!uar->is_clock)
		return myna_uar_scan(uar, now, all);

	WRITE_ONCE(*(__be64 *)uar->page, cpu_to_be64(myna_now()));
	return MYNA_QUIET;
}

bool myna_uars_awake(void)
{
	return !list_empty(&awake);
}

static bool in_dialogue(void)
{
	return READ_ONCE(dialogue.turns) >= MIN_TURNS && !myna_sched_polling();
}

static void end_dialogue(void)
{
	WRITE_ONCE(dialogue.turns, 0);
}

/* With packets, each fault would wait for the ACK of the one before. The timer is quicker. */
void myna_uars_avoid_faults(void)
{
	if (READ_ONCE(dialogue.turns) > PACKET_TURNS)
		WRITE_ONCE(dialogue.turns, PACKET_TURNS);
}

/* Whether two pages ring by turns, and leave it to the timer */
bool myna_uars_await_timer(void)
{
	return READ_ONCE(dialogue.turns) == PACKET_TURNS;
}

/* Whether the next doorbell, in all likelihood, is of a page that sleeps */
bool myna_uars_expect_fault(void)
{
	return in_dialogue() && list_is_singular(&awake) &&
	       list_first_entry(&awake, struct doorbell, node) == READ_ONCE(dialogue.speaker);
}

static void start_dozing(struct doorbell *db)
{
	if (!db->dozing) {
		db->dozing = true;
		queue_work(myna_wq, &db->doze);
	}
}

/* @db has rung, and @alone if no other page has in this scan. */
static void take_turn(struct doorbell *db, bool alone)
{
	unsigned int turns = alone && db == dialogue.listener ? dialogue.turns + 1 : 0;

	/* A ring that did not fault has had to wait. Do not let that happen often. */
	if (turns > MIN_TURNS + GRACE_TURNS)
		turns = db->just_woken ? turns - 1 : 0;
	WRITE_ONCE(dialogue.turns, turns);
	if (db != dialogue.speaker) {
		dialogue.listener = dialogue.speaker;
		WRITE_ONCE(dialogue.speaker, db);
	}

	db->just_woken = false;
	db->dozing = false;
	/* Its next ring is to be the first that faults. */
	if (in_dialogue() && turns < MIN_TURNS + GRACE_TURNS &&
	    !list_empty(&dialogue.listener->node))
		start_dozing(db);
}

/* One CPU at a time is enough for this. */
void myna_uars_scan(u64 now)
{
	struct doorbell *db;
	bool alone = true;

	if (!myna_uars_awake() || !spin_trylock(&awake_lock))
		return;

	list_for_each_entry(db, &awake, node) {
		s64 patience = QUIET_TIME + READ_ONCE(db->uar->nbells) * QUIET_PER_RECORD;

		switch (scan(db->uar, now, false)) {
		case MYNA_RUNG:
			db->quiet_from = max(db->quiet_from, now);
			take_turn(db, alone);
			alone = false;
			break;
		case MYNA_WORKING:
			db->quiet_from = now + BACKLOG_TIME;
			break;
		case MYNA_QUIET:
			if ((s64)(now - db->quiet_from) <= patience)
				break;
			if (db == dialogue.speaker)
				end_dialogue();
			start_dozing(db);
		}
	}
	spin_unlock(&awake_lock);
}

/* A store changes this, unless it repeats the last. */
static u64 registers(const struct doorbell *db)
{
	const void *page = page_address(db->page);

	return READ_ONCE(*(u64 *)(page + MYNA_UAR_SEND)) ^
	       READ_ONCE(*(u64 *)(page + MYNA_UAR_SEND_ALT)) ^
	       READ_ONCE(*(u64 *)(page + MYNA_UAR_CQ));
}

/* The page is about to be mapped. */
void myna_doorbell_wake(struct doorbell *db)
{
	lockdep_assert_held(&db->mutex);
	db->before_store = registers(db);

	spin_lock_bh(&awake_lock);
	db->quiet_from = myna_now();
	db->just_woken = true;
	db->dozing = false;
	/* Faults have begun, and a late doze would only get in their way. */
	if (db == dialogue.listener)
		dialogue.speaker->dozing = false;
	if (list_empty(&db->node))
		list_add_tail(&db->node, &awake);
	if (db->uar->is_clock)
		scan(db->uar, db->quiet_from, false);
	spin_unlock_bh(&awake_lock);
}

static void put_to_sleep(struct doorbell *db)
{
	myna_doorbell_unmap(db);

	/* Whatever this scan finds, the next store faults, so the page may sleep. */
	local_bh_disable();
	spin_lock(&awake_lock);
	list_del_init(&db->node);
	spin_unlock(&awake_lock);
	if (scan(db->uar, myna_now(), true) == MYNA_RUNG)
		end_dialogue();
	local_bh_enable();
}

static void doze(struct work_struct *work)
{
	struct doorbell *db = container_of(work, struct doorbell, doze);

	mutex_lock(&db->mutex);
	if (db->uar && READ_ONCE(db->dozing))
		put_to_sleep(db);
	mutex_unlock(&db->mutex);
}

/* A store that has faulted is made again afterwards, and should find its page still there. */
static bool await_store(const struct doorbell *db)
{
	u64 end = myna_now() + STORE_PATIENCE;

	while (registers(db) == db->before_store) {
		if (myna_now() > end)
			return false;
		cpu_relax();
	}
	return true;
}

/* It may be another user's page, which must not cost the faulting thread much. */
static bool try_put_to_sleep(struct doorbell *db)
{
	bool cheap;

	if (!mutex_trylock(&db->mutex))
		return false;

	cheap = db->uar && READ_ONCE(db->uar->nbells) <= MAX_DIALOGUE_RECORDS &&
		myna_doorbell_mapped_once(db) && await_store(db);
	if (cheap)
		put_to_sleep(db);
	mutex_unlock(&db->mutex);
	return cheap;
}

/* If @db is about to answer another thread, see that the reply to that faults too. */
void myna_doorbell_trap_reply(struct doorbell *db)
{
	struct doorbell *other = NULL;

	if (!in_dialogue())
		return;

	spin_lock_bh(&awake_lock);
	if (db == dialogue.listener && current->pid != dialogue.last_thread) {
		other = dialogue.speaker;
		kref_get(&other->kref);
	}
	dialogue.last_thread = current->pid;
	spin_unlock_bh(&awake_lock);
	if (!other)
		return;

	if (!try_put_to_sleep(other))
		end_dialogue();
	myna_doorbell_put(other);
}

void myna_doorbell_watch(struct doorbell *db, struct myna_uar *uar)
{
	INIT_WORK(&db->doze, doze);
	INIT_LIST_HEAD(&db->node);
	db->uar = uar;
}

void myna_doorbell_unwatch(struct doorbell *db)
{
	mutex_lock(&db->mutex);
	spin_lock_bh(&awake_lock);
	list_del_init(&db->node);
	if (db == dialogue.speaker || db == dialogue.listener)
		memset(&dialogue, 0, sizeof(dialogue));
	spin_unlock_bh(&awake_lock);
	db->uar = NULL;
	mutex_unlock(&db->mutex);

	cancel_work_sync(&db->doze);
}
